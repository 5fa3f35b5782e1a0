"""Data: TFDS builders, scene generators, and readers of users' files.

Import the module you need. This file imports none, so that the command line starts quickly.
"""
