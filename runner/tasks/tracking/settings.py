"""The settings of tracking."""

import dataclasses
import functools
from typing import TYPE_CHECKING

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, Stage
from objectwise.runner.tasks.settings import Curriculum

if TYPE_CHECKING:
    from objectwise.data.example import Example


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

    def doubling_stages(self, longest_frames: int) -> tuple[Stage, ...]:
        """Each has twice the frames of the last and half its steps. Clips are played to and fro to be long enough."""

        def stage(until: int, length: int) -> Stage:
            return Stage(until, self.dataset, self.train_split, functools.partial(_to_and_fro, length=length))

        stages, until, length = list[Stage](), 0, self.first_frames or longest_frames
        while length < longest_frames:
            until += max(self.stage_steps >> len(stages), 1)
            stages.append(stage(until, length))
            length *= 2
        return (*stages, stage(self.steps, longest_frames))


def _to_and_fro(batch: "Example", length: int) -> "Example":
    last = batch["frames"].shape[1] - 1
    order = [last - abs(index % (2 * last) - last) for index in range(length)]
    return {key: array[:, order] for key, array in batch.items()}
