"""The stacked capsule autoencoder, and its two halves."""
