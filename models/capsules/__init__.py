"""Capsule autoencoders, of points and of images."""
