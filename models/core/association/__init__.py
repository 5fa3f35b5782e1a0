"""Gives identities to any stream of objects."""
