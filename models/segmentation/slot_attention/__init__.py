"""Autoencoders around Slot Attention: the published one, and one of ours that learns on a laptop."""
