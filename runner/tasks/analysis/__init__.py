"""Looks inside a trained model's slots. `docs/analysis.md` explains the commands that use it."""
