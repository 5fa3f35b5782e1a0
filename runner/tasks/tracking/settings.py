"""The settings of tracking."""

import dataclasses
import functools
from typing import TYPE_CHECKING

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, Stage, setting
from objectwise.runner.tasks.settings import Curriculum, TracksConfig

if TYPE_CHECKING:
    from objectwise.data.example import Example


@dataclasses.dataclass(frozen=True)
class TrackingConfig(Curriculum, TracksConfig):
    """Adds how annotated video is cut into clips, and how tracks start and end. See `docs/tracking.md`."""

    num_objects: int = setting(1, "The number of objects in a training clip.")
    crop_size: int = setting(96, "The side, in pixels, of the training clips that are cut from your video.")
    clips: int = setting(4000, "The most training clips to cut from your video.")
    generated_share: float = setting(0.0, "The fraction of those clips that are generated instead.")
    train_share: float = setting(1.0, "The fraction of each video, from its start, that is trained on.")
    held_out: str = setting("", "The names of videos not to train on, with commas between them.")
    trained_on: str = setting("", "The names and lengths of the training videos. `train` fills it in.")
    test_from: float = setting(
        -1.0, "The fraction of each video from which `evaluate` scores. Below 0, it starts where training stopped."
    )
    test_until: float = setting(1.0, "The fraction of each video until which `evaluate` scores.")
    windows: bool = setting(False, "Make `evaluate` score windows that each start from the truth, not whole videos.")
    test_frames: int = setting(30, "The length of those windows, in frames.")
    lost_frames: int = setting(70, "A lost object has predicted boxes for so many frames. Only Pursuit searches on.")
    key_frames: bool = setting(False, "Let later rows of `--boxes` correct their tracks. `evaluate` ignores it.")

    inference_fields = (
        *Config.inference_fields,
        "test_frames",
        "test_from",
        "test_until",
        "windows",
        "lost_frames",
        "key_frames",
        "line",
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
