"""The task of splitting video into objects that keep their slots."""

from objectwise.runner.video_segmentation.task import VideoSegmentation

__all__ = ["VideoSegmentation"]
