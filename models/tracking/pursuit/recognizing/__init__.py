"""Pursuit with a second opinion, from the DINOv2 backbone."""
