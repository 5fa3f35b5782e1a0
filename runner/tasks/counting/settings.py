"""The settings of counting in stills and in clips."""

import dataclasses

from objectwise.data.errors import UserError
from objectwise.runner.config import setting
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tasks.settings import Curriculum, ImageConfig, VideoConfig


@dataclasses.dataclass(frozen=True)
class CanvasConfig(ImageConfig, DensityConfig):
    """Adds how the likelihood of a `CanvasModel` is scored."""

    test_particles: int = 100
    likelihood_examples: int = setting(100, "How many of the examples that `evaluate` scores get a likelihood.")

    inference_fields = (*ImageConfig.inference_fields, "test_particles", "likelihood_examples")
    slow_to_score = False

    def _expects_dark_ground(self) -> bool:
        return True


@dataclasses.dataclass(frozen=True)
class ClipConfig(CanvasConfig, Curriculum, VideoConfig):
    """Adds which part of a user's video is used."""

    train_frames: int = 12
    frame_width: int = setting(
        0, "For a fixed camera: scale frames to this width, and train on crops of what moves. 0 takes whole frames."
    )
    clips: int = setting(8000, "For a fixed camera: the most crops to train on.")
    train_share: float = setting(1.0, "The fraction of each video, from its start, that is trained on.")
    test_from: float = setting(0.0, "The fraction of each video from which `evaluate` scores.")
    test_until: float = setting(1.0, "The fraction of each video until which `evaluate` scores.")

    scene_objects = 0  # An app whose model can take a whole scene makes this a field.

    inference_fields = (*CanvasConfig.inference_fields, "test_frames", "frame_width", "test_from", "test_until")

    def _expects_dark_ground(self) -> bool:
        return not self.frame_width

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shares("train_share", "test_from", "test_until")
        if self.frame_width and not (self.image_height and self.image_width and self.channels == 1):
            raise UserError("--config.frame_width needs image_height and image_width for the crops, and channels=1.")
