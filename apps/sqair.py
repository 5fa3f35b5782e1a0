"""Sequential AIR: `objectwise sqair`. `docs/models/sqair.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps import air
from objectwise.apps.commands import generate
from objectwise.runner import App, Kind, cli
from objectwise.runner.tasks.counting.settings import ClipConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class SqairConfig(air.AirConfig, ClipConfig):
    """Adds the arguments of `models.Sqair`, and how many objects `predict` allows in a fixed camera's whole scene."""

    reach: int = 12
    staying_bias: float = 5.0
    scene_objects: int = 12
    entering_penalty: float = dataclasses.field(default=0.0, kw_only=True)

    inference_fields = (*ClipConfig.inference_fields, "num_objects", "scene_objects", "reach")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Sqair

        arguments = self.model_arguments()
        del arguments["scene_objects"]
        return Sqair(**arguments, **keras_arguments)


_LAPTOP: dict[str, Any] = air.LAPTOP | {
    "steps": 2400,
    "batch_size": 10,
    "particles": 3,
    "validate_every": 800,
    "validation_examples": 30,
    "train_frames": 5,
    "first_frames": 1,
    "more_frames": 4,
    "stage_steps": 1600,
}
_DIGITS = SqairConfig(
    dataset="moving_mnist", train_examples=10_000, test_examples=500, likelihood_examples=50, **_LAPTOP
)
_PAPER_SMALL = _DIGITS.replaced(
    guided=False,
    train_examples=30_000,
    what_size=20,
    hidden_size=160,
    depth=2,
    presence_prior=0.01,
    object_cost=15.0,
    presence_cost=8.0,
    annealing_steps=4000,
    staying_bias=20.0,
    entering_penalty=10.0,
    train_frames=3,
    more_frames=2,
    stage_steps=24_000,
    steps=33_000,
    batch_size=16,
    learning_rate=9e-4,
    decay="exponential",
    half_life=20_000,
    warmup_steps=200,
    validate_every=1500,
    validation_examples=64,
)
_CCTV: dict[str, Any] = {"image_height": 64, "image_width": 64, "test_frames": 5}
_WALKERS = dataclasses.replace(
    SqairConfig(**_LAPTOP),
    object_height=30,
    object_width=14,
    glimpse_width=10,
    size_spread=0.15,
    what_size=8,
    reach=6,
    staying_bias=4.0,
    presence_cost=70.0,
    object_cost=150.0,
    likelihood_examples=16,
    frame_width=256,
    **_CCTV,
)
_PAPER = SqairConfig(
    dataset="moving_mnist", train_frames=10, first_frames=3, stage_steps=100_000, **air.PAPER, **air.PAPER_OBJECTS
)
_CONVOLUTIONAL = dataclasses.replace(_PAPER, filters="16,32,32,64", hidden_size=128)
_FORMER_PEDESTRIANS = dataclasses.replace(
    _CONVOLUTIONAL,
    dataset="",
    filters="16,32,64,64",
    glimpse_height=28,
    glimpse_width=12,
    object_height=28,
    object_width=12,
    train_frames=5,
    clips=3500,
    steps=315_000,
    frame_width=240,
    **_CCTV,
)

PRESETS = {
    "moving_mnist": _DIGITS,
    "moving_mnist_harder": dataclasses.replace(
        _DIGITS, dataset="moving_mnist_harder", staying_bias=2.0, presence_cost=5.0
    ),
    "pedestrians": dataclasses.replace(_WALKERS, train_share=0.7, test_from=0.7),
    "general": dataclasses.replace(
        SqairConfig(**_LAPTOP), size_spread=0.3, max_pixels=64 * 64, channels=0, presence_cost=5.0
    ),
    "cctv": _WALKERS,
    "moving_mnist_paper_small": _PAPER_SMALL,
    "moving_mnist_paper": _PAPER,
    "moving_mnist_conv_paper": _CONVOLUTIONAL,
    "pedestrians_paper": dataclasses.replace(_FORMER_PEDESTRIANS, decay="none"),  # It ends before the first cut.
}

APP = App(
    name="sqair",
    summary="Sequential AIR discovers, counts and tracks objects in video without labels, and predicts their future.",
    task_name="objectwise.runner.tasks.counting.clips:ClipCounting",
    presets=PRESETS,
    former_presets={"pedestrians_paper": [_FORMER_PEDESTRIANS]},
    kinds={
        Kind.PUBLISHED: (
            "moving_mnist_paper_small",
            "moving_mnist_paper",
            "moving_mnist_conv_paper",
            "pedestrians_paper",
        ),
        Kind.ADAPTED: ("moving_mnist", "moving_mnist_harder", "pedestrians", "general", "cctv"),
    },
    commands=generate.COMMANDS,
)

if __name__ == "__main__":
    cli.main(APP)
