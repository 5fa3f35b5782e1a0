"""The tasks of capsule models: grouping points, and sorting images into clusters."""

from objectwise.runner.capsules.clustering import Clustering
from objectwise.runner.capsules.constellations import Constellations

__all__ = ["Clustering", "Constellations"]
