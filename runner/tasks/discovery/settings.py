"""The settings of a model of stills that also follows all its objects through video."""

import dataclasses

from objectwise.runner.config import setting
from objectwise.runner.tasks.settings import MaskConfig, TracksConfig


@dataclasses.dataclass(frozen=True)
class DiscoveryConfig(MaskConfig, TracksConfig):
    """Adds what is tracked. See `docs/tracking.md`."""

    video: bool = setting(False, "Take a folder of images as one video's frames. `--video` sets it.")
    still_objects: bool = setting(False, "In a filmed scene, also track the objects that never move.")
    detections: str = setting("", "A file of another detector's boxes to track. `--detections` sets it.")

    inference_fields = (*MaskConfig.inference_fields, "line", "video", "still_objects", "detections")
