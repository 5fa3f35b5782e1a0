"""IODINE: the published model, its laptop form, and its mode for video."""
