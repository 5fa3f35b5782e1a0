"""The tasks of counting and locating objects without labels, and of the density of video."""

from objectwise.runner.counting.clips import ClipCounting, ClipDensity
from objectwise.runner.counting.stills import Counting

__all__ = ["ClipCounting", "ClipDensity", "Counting"]
