"""Splitting photographs and real video with a `PhotoModel`."""
