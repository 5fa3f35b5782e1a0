"""Pursuit, our own tracker: pretrained features, and a filter that is fitted while it follows its object."""
