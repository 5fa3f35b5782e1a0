"""Models of the density of images, video, numbers and sentences."""
