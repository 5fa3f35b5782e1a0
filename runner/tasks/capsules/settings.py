"""The settings that the capsules' tasks read. An app's subclass declares them as fields, with their defaults."""

from objectwise.runner.config import Config
from objectwise.runner.tasks.settings import ImageConfig


class PointConfig(Config):
    max_points: int  # Where it is 0, it is taken from the data.
    point_range: float = 0.0  # Where it is 0, the model does not mind where a scene lies.


class ClusterConfig(ImageConfig):
    num_classes: int
