"""Readers of users' images, video, labels and tables, and of public data sets."""
