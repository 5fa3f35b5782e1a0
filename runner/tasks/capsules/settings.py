"""The settings that the capsules' tasks read."""

import dataclasses
from typing import ClassVar

from objectwise.runner.config import Config, setting
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class PointConfig(Config):
    max_points: int = setting(0, "Training pads each scene to this many points. 0 takes the number from the data.")

    point_range: ClassVar[float] = 0.0  # The model's setting, if it minds where a scene lies.


class ClusterConfig(ImageConfig):
    num_classes: int  # The model's setting.
