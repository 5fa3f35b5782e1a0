"""Tagger, and the classifiers that it is compared with."""
