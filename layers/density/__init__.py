"""Layers that only the density models use."""
