"""Models that forecast tracks and video."""
