"""Finds the objects that a user points at: by clicks, by boxes, or by examples. None of it has weights."""
