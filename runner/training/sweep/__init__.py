"""`sweep`: trains a density model with each estimator, particle count and seed, and compares them."""
