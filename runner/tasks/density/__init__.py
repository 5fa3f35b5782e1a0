"""The tasks of modelling a density: of images, of numbers, and of sentences."""
