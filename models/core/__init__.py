"""The base classes, noise, serving, and the mathematics that the families of models share."""
