"""Layers that only the segmentation models use."""
