"""Finds and follows every object of a video, with no first box."""
