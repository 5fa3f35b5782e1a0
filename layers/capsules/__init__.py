"""Layers that only the capsule models use."""
