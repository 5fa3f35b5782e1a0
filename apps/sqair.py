"""Sequential AIR: `objectwise sqair`. `docs/models/sqair.md` explains the presets."""

from typing import Any

from objectwise.apps import air
from objectwise.apps.commands import generate
from objectwise.runner import App, Kind, Preset, cli, setting
from objectwise.runner.tasks.counting.settings import ClipConfig


class SqairConfig(air.AirConfig, ClipConfig, model="objectwise.models:Sqair", without=("served_particles",)):
    scene_objects: int = setting(12, "For a fixed camera: the most objects that `predict` finds in the whole scene.")

    inference_fields = (*ClipConfig.inference_fields, "num_objects", "scene_objects", "reach")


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
    object_cost=52.0,
    presence_cost=8.0,
    annealing_steps=10_000,
    staying_bias=20.0,
    entering_penalty=10.0,
    train_frames=6,
    more_frames=5,
    stage_steps=26_000,
    steps=36_000,
    candidates=3,
    trial_share=0.15,
    batch_size=16,
    # Adam learns to count more surely, and Muon to follow much sooner.
    optimizer="muon",
    adam_steps=26_000,
    learning_rate=1e-3,
    warmup_steps=200,
    validate_every=2000,
    validation_examples=64,
)
_CCTV: dict[str, Any] = {"image_height": 64, "image_width": 64, "test_frames": 5}
_WALKERS = SqairConfig(**_LAPTOP).replaced(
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
_CONVOLUTIONAL = _PAPER.replaced(filters="16,32,32,64", hidden_size=128)
_PAPER_WALKERS = _CONVOLUTIONAL.replaced(
    dataset="",
    filters="16,32,64,64",
    glimpse_height=28,
    glimpse_width=12,
    object_height=28,
    object_width=12,
    train_frames=5,
    clips=3500,
    steps=315_000,
    decay="none",  # It ends before the first cut.
    frame_width=240,
    **_CCTV,
)

_PRESETS = {
    "moving_mnist": Preset(Kind.ADAPTED, _DIGITS),
    "moving_mnist_harder": Preset(
        Kind.ADAPTED, _DIGITS.replaced(dataset="moving_mnist_harder", staying_bias=2.0, presence_cost=5.0)
    ),
    "pedestrians": Preset(Kind.ADAPTED, _WALKERS.replaced(train_share=0.7, test_from=0.7)),
    "general": Preset(
        Kind.ADAPTED,
        SqairConfig(**_LAPTOP).replaced(size_spread=0.3, max_pixels=64 * 64, channels=0, presence_cost=5.0),
    ),
    "cctv": Preset(Kind.ADAPTED, _WALKERS),
    "moving_mnist_paper_small": Preset(Kind.PUBLISHED, _PAPER_SMALL),
    "moving_mnist_paper": Preset(Kind.PUBLISHED, _PAPER),
    "moving_mnist_conv_paper": Preset(Kind.PUBLISHED, _CONVOLUTIONAL),
    "pedestrians_paper": Preset(Kind.PUBLISHED, _PAPER_WALKERS),
}

APP = App.from_presets(
    _PRESETS,
    name="sqair",
    summary="Sequential AIR discovers, counts and tracks objects in video without labels, and predicts their future.",
    task_name="objectwise.runner.tasks.counting.clips:ClipCounting",
    commands=generate.COMMANDS,
)

if __name__ == "__main__":
    cli.main(APP)
