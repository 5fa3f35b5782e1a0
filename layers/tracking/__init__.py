"""Layers that only the tracking models use."""
