"""The task of splitting still images into objects."""

from objectwise.runner.segmentation.task import Segmentation

__all__ = ["Segmentation"]
