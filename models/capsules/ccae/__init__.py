"""The constellation autoencoder."""
