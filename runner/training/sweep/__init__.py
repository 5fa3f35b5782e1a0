"""`sweep`: trains a density model with each estimator, particle count and seed, and compares them."""

from objectwise.runner.training.sweep.runs import Options, sweep

__all__ = ["Options", "sweep"]
