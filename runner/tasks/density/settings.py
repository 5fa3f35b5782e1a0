"""The settings of estimating a density."""

import dataclasses
from typing import ClassVar

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, setting
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class DensityConfig(Config):
    """Adds how many particles estimate a log-likelihood. A subclass has `estimator` and `particles`, for training."""

    test_particles: int = setting(5000, "The number of particles that estimate a log-likelihood in `evaluate`.")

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


# These say which of the model's settings a task reads.
class NumberConfig(DensityConfig):
    lowest: float  # Where the two are equal, they are taken from the data.
    highest: float


class SentenceConfig(DensityConfig):
    max_words: int
