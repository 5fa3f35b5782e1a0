"""The task of following given boxes through video."""

from objectwise.runner.tracking.task import Tracking

__all__ = ["Tracking"]
