"""The tasks of counting and locating objects without labels, and of the density of video."""
