"""Crowds of look-alikes, as microscopes and cameras show them. Nothing in them comes from a real picture."""
