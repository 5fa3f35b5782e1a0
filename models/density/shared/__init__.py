"""Base classes for discrete and for Gaussian latent variables."""
