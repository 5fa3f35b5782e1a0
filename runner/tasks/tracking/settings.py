"""The settings of tracking."""

import dataclasses

from objectwise.data.errors import UserError
from objectwise.runner.config import Config
from objectwise.runner.tasks.settings import Curriculum


@dataclasses.dataclass(frozen=True)
class TrackingConfig(Curriculum):
    """Adds how annotated video is cut into clips, and how tracks start and end. See `docs/tracking.md`."""

    num_objects: int = 1
    crop_size: int = 96
    clips: int = 4000
    generated_share: float = 0.0
    train_share: float = 1.0
    held_out: str = ""
    trained_on: str = ""
    test_frames: int = 30
    test_from: float = -1.0
    test_until: float = 1.0
    windows: bool = dataclasses.field(default=False, kw_only=True)
    lost_frames: int = dataclasses.field(default=70, kw_only=True)
    key_frames: bool = dataclasses.field(default=False, kw_only=True)

    inference_fields = (
        *Config.inference_fields,
        "test_frames",
        "test_from",
        "test_until",
        "windows",
        "lost_frames",
        "key_frames",
    )
    signed_fields = ("test_from",)

    def __post_init__(self) -> None:
        super().__post_init__()
        least = {"train_frames": 2, "test_frames": 2, "num_objects": 1, "crop_size": 8, "clips": 1, "lost_frames": 1}
        for name, lowest in least.items():
            if getattr(self, name) < lowest:
                raise UserError(f"--config.{name} must be at least {lowest}.")
        self.check_shares("generated_share", "train_share", "test_from", "test_until")
