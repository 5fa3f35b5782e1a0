"""For each family of models: how examples are read, and how outputs are scored, written and drawn.

A family's `__init__.py` and `settings.py` import no TensorFlow, because apps import them to list their presets.
"""
