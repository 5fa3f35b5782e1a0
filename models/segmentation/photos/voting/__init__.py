"""Separates look-alikes: each patch of a photograph says where its object is."""
