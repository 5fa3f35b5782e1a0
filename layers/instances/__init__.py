"""Layers that tell apart many objects of one kind."""
