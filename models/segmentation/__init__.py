"""Models that split images and video into slots."""
