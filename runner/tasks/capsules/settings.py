"""The settings that the capsules' tasks read. An app's subclass declares them as fields, with their defaults."""

from objectwise.runner.config import Config
from objectwise.runner.tasks.settings import ImageConfig


class PointConfig(Config):
    max_points: int  # Where it is 0, it is taken from the data.


class ClusterConfig(ImageConfig):
    num_classes: int
