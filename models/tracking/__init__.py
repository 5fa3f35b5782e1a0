"""Models that follow given boxes through video."""
