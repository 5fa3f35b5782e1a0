"""The settings of counting in stills and in clips."""

import dataclasses
from typing import Any

from objectwise.data.errors import UserError
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tasks.settings import Curriculum, ImageConfig, VideoConfig


@dataclasses.dataclass(frozen=True)
class CanvasConfig(ImageConfig, DensityConfig):
    """Adds the arguments of a `CanvasModel`, and how many of the scored examples get a likelihood."""

    particles: int = 4
    pixel_distribution: str = "gaussian"
    pixel_scale: float = 0.3
    test_particles: int = 100
    likelihood_examples: int = 100

    inference_fields = (*ImageConfig.inference_fields, "test_particles", "likelihood_examples")
    slow_to_score = False

    def _expects_dark_ground(self) -> bool:
        return True

    def model_arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("particles", "pixel_distribution", "pixel_scale")}
        return own | self.fields_beyond(ClipConfig)


@dataclasses.dataclass(frozen=True)
class ClipConfig(CanvasConfig, Curriculum, VideoConfig):
    """Adds which part of a user's video is used. With a `frame_width`, it is cut into crops of what moves."""

    train_frames: int = 12
    frame_width: int = 0
    clips: int = 8000
    train_share: float = 1.0
    test_from: float = 0.0
    test_until: float = 1.0

    scene_objects = 0  # An app whose model can take a whole scene makes this a field.

    inference_fields = (*CanvasConfig.inference_fields, "test_frames", "frame_width", "test_from", "test_until")

    def _expects_dark_ground(self) -> bool:
        return not self.frame_width

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shares("train_share", "test_from", "test_until")
        if self.frame_width and not (self.image_height and self.image_width and self.channels == 1):
            raise UserError("--config.frame_width needs image_height and image_width for the crops, and channels=1.")
