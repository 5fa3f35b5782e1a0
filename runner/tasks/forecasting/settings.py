"""The settings of forecasting."""

import dataclasses

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, setting
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class ForecastConfig(Config):
    """Adds which part of each video is trained on, and which is scored."""

    train_share: float = setting(1.0, "The fraction of each video, from its start, that is trained on.")
    test_from: float = setting(0.0, "The fraction of each video from which `evaluate` scores.")
    test_until: float = setting(1.0, "The fraction of each video until which `evaluate` scores.")

    inference_fields = (*Config.inference_fields, "test_from", "test_until")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shares("train_share", "test_from", "test_until")

    def frames_used(self, length: int, training: bool) -> range:
        first, last = (0, self.train_share) if training else (self.test_from, self.test_until)
        return range(round(first * length), round(last * length))


@dataclasses.dataclass(frozen=True)
class TrajectoryConfig(ForecastConfig):
    """Adds how tracks are read, scored and drawn. The first four are the model's."""

    past_steps: int = 2
    future_steps: int = 3
    map_filters: int = 0
    unit: float = 1.0
    mirrored: bool = setting(False, "Also train on each track backwards, and on its mirror images.")
    grouping: float = setting(0.0, "Score each example on the futures of all whose pasts lie within this of its own.")
    speed_noise: float = setting(0.0, "The spread of the constant-velocity baseline's speeds. `train` tunes it.")
    heading_noise: float = setting(0.0, "The spread of its headings, in radians. `train` tunes it.")
    from_frame: int = setting(0, "The frame, from 1, that `predict` forecasts from. 0 takes each track's last.")
    scene: str = setting("", "A picture or a video to draw on. Empty takes the video that lies with the tracks.")

    inference_fields = (*ForecastConfig.inference_fields, "grouping", "from_frame", "scene", "base_quality")


@dataclasses.dataclass(frozen=True)
class NextFramesConfig(ForecastConfig, ImageConfig):
    """Adds how video is cut into clips to train on. The first two are the model's."""

    given_frames: int = 10
    future_frames: int = 10
    trained_future: int = setting(10, "How many frames it predicts in training.")
    crop_size: int = setting(0, "The side of the crops of your video that it trains on. 0 takes whole frames.")
    clips: int = setting(6000, "The most training clips to cut from your video.")

    inference_fields = (*ForecastConfig.inference_fields, "future_frames", "image_height", "image_width")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("trained_future", "clips"):
            if not getattr(self, name):
                raise UserError(f"--config.{name} must be more than 0.")
