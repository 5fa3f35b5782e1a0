"""The settings of estimating a density."""

import dataclasses
from typing import ClassVar

from objectwise.data.errors import UserError
from objectwise.runner.config import Config
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class DensityConfig(Config):
    """Adds how many particles estimate a log-likelihood. A subclass has `estimator` and `particles`, for training."""

    test_particles: int = 5000

    inference_fields = (*Config.inference_fields, "test_particles", "served_particles")
    slow_to_score = True
    # What `sweep` compares unless it is told. With no particle counts, it takes the preset's.
    swept_estimators: ClassVar[tuple[str, ...]] = ()
    swept_particles: ClassVar[tuple[int, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.test_particles:
            raise UserError("--config.test_particles must be more than 0.")


@dataclasses.dataclass(frozen=True)
class ImageDensityConfig(DensityConfig, ImageConfig):
    pass


# These say which further settings a task reads. An app's subclass declares them as fields, with their defaults.
class NumberConfig(DensityConfig):
    lowest: float  # Where the two are equal, they are taken from the data.
    highest: float


class SentenceConfig(DensityConfig):
    max_words: int
