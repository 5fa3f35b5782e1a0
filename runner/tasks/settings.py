"""The settings that the tasks on images and video share."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, Stage

if TYPE_CHECKING:
    from objectwise.data.example import Example


@dataclasses.dataclass(frozen=True)
class ImageConfig(Config):
    """Adds the size that images are resized to. What is 0 is taken from the data, within `max_pixels`."""

    image_height: int = 0
    image_width: int = 0
    channels: int = 0
    max_pixels: int = 64 * 96

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels not in (0, 1, 3):
            raise UserError(f"--config.channels must be 1 (grey) or 3 (colour), not {self.channels}.")
        if not self.max_pixels:
            raise UserError("--config.max_pixels must be more than 0.")


@dataclasses.dataclass(frozen=True)
class VideoConfig(ImageConfig):
    """Adds the lengths of the clips that video is cut into, to train on and to score."""

    train_frames: int = 4
    test_frames: int = 10

    inference_fields = (*ImageConfig.inference_fields, "test_frames")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("train_frames", "test_frames"):
            if not getattr(self, name):
                raise UserError(f"--config.{name} must be more than 0.")


@dataclasses.dataclass(frozen=True)
class Curriculum(Config):
    """Clips start with `first_frames`, unless that is 0, and gain `more_frames` after every `stage_steps`."""

    train_frames: int = 12
    first_frames: int = 0
    more_frames: int = 1
    stage_steps: int = 1000

    def stages(self) -> tuple[Stage, ...]:
        def cut(length: int) -> "Callable[[Example], Example]":
            return lambda batch: {key: array[:, :length] for key, array in batch.items()}

        lengths = range(self.first_frames or self.train_frames, self.train_frames, max(self.more_frames, 1))
        shorter = (
            Stage(n * self.stage_steps, self.dataset, self.train_split, cut(x)) for n, x in enumerate(lengths, 1)
        )
        return (*shorter, *super().stages())
