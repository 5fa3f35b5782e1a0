"""HART: `objectwise hart`. `docs/models/hart.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import track
from objectwise.runner import App, Kind, cli
from objectwise.runner.config import Stage
from objectwise.runner.tasks.tracking.settings import TrackingConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class HartConfig(TrackingConfig):
    """Adds the arguments of `models.Hart`."""

    glimpse_size: int = 32
    v1: str = "small"
    dorsal: str = "template"
    ventral_maps: int = 2
    hidden_size: int = 64
    zoneout: float = 0.05
    dropout: float = 0.0
    spatial_loss: bool = True
    appearance_loss: bool = True
    filter_decay: float = 1e-4
    positions: bool = False
    lookahead: int = 0
    blackout_rate: float = 0.0
    jitter: float = 0.0
    pretrained: str = dataclasses.field(default="", kw_only=True)

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Hart

        return Hart(**self.fields_beyond(TrackingConfig), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class PublishedHartConfig(HartConfig):
    """Adds the arguments of `models.PublishedHart`, and a curriculum that goes past the clips' own length."""

    dorsal: str = "dynamic"
    dynamic_maps: int = 5
    mask_units: int = 10
    area_weight: float = 1.0
    longest_frames: int = 0

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import PublishedHart

        arguments = self.fields_beyond(TrackingConfig)
        del arguments["longest_frames"]
        return PublishedHart(**arguments, **keras_arguments)

    def stages(self) -> tuple[Stage, ...]:
        return self.doubling_stages(self.longest_frames) if self.longest_frames else super().stages()


LAPTOP: dict[str, Any] = {
    "steps": 2200,
    "batch_size": 12,
    "learning_rate": 3e-3,
    "warmup_steps": 50,
    "clip_norm": 2.0,
    "weight_decay": 0.02,
    "validate_every": 5000,
    "validation_examples": 24,
    "first_frames": 4,
    "more_frames": 8,
    "stage_steps": 1000,
    "blackout_rate": 0.3,
    "jitter": 0.04,
}
STREETS: dict[str, Any] = {"train_share": 0.7, "held_out": "KITTI-17", "generated_share": 0.3}
PAPER: dict[str, Any] = {
    "optimizer": "rmsprop",
    "momentum": 0.9,
    "decay": "none",
    "warmup_steps": 1000,
    "positions": True,
}
_RESNET: dict[str, Any] = {"v1": "resnet18", "pretrained": "timm/resnet18.a1_in1k"}
_PAPER: dict[str, Any] = PAPER | {
    "dorsal": "dynamic",
    "ventral_maps": 5,
    "hidden_size": 100,
    "steps": 400_000,
    "clips": 10_000,
    "train_frames": 30,
    "first_frames": 5,
    "stage_steps": 12_000,
}
_KITTI = HartConfig(
    v1="alexnet",
    glimpse_size=56,
    dropout=0.25,
    batch_size=10,
    learning_rate=3.33e-6,
    crop_size=192,
    train_share=0.8,
    test_frames=60,
    **_PAPER,
)

_FIRST_EDITIONS = {
    "kth_paper": HartConfig(v1="kth", glimpse_size=28, batch_size=16, learning_rate=3.33e-5, **_PAPER),
    "kitti_paper": _KITTI,
    "kitti_app_att_paper": dataclasses.replace(_KITTI, appearance_loss=False),
    "kitti_spatial_att_paper": dataclasses.replace(_KITTI, dorsal="none", spatial_loss=False, appearance_loss=False),
}
# A place in a training crop says nothing of a place in a whole frame. These clips take 3 GB of disk.
_CROPS: dict[str, Any] = {"positions": False, "crop_size": 128, "clips": 2000}
_GENERIC_PAPER_SMALL = PublishedHartConfig(
    dataset="collages",
    train_examples=3000,
    validation_examples=8,
    test_examples=100,
    crop_size=112,
    num_objects=4,
    hidden_size=160,
    ventral_maps=16,
    dynamic_maps=8,
    mask_units=48,
    area_weight=0.05,
    jitter=0.06,
    blackout_rate=0.1,
    train_frames=24,
    first_frames=6,
    longest_frames=96,
    stage_steps=3600,
    steps=6900,
    batch_size=4,
    optimizer="muon",
    learning_rate=3e-3,
    decay="exponential",
    half_life=1900,
    warmup_steps=50,
    clip_norm=2.0,
    weight_decay=0.02,
    validate_every=3600,
    **_RESNET,
)

PRESETS = {
    "generic": HartConfig(dataset="wanderers", train_examples=3000, test_examples=100, **LAPTOP),
    "pedestrians": HartConfig(**LAPTOP, **STREETS),
    "general": HartConfig(generated_share=0.3, **LAPTOP),
    "generic_paper_small": _GENERIC_PAPER_SMALL,
} | {
    name: dataclasses.replace(first, **_CROPS, **(_RESNET if first.v1 == "alexnet" else {}))
    for name, first in _FIRST_EDITIONS.items()
}

APP = App(
    name="hart",
    summary="HART follows any object through video from its first box.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("generic_paper_small",),
        Kind.ADAPTED: tuple(_FIRST_EDITIONS),
        Kind.OUR_OWN: ("generic", "pedestrians", "general"),
    },
    former_presets={name: (first,) for name, first in _FIRST_EDITIONS.items()},
    commands={"predict": track.PREDICT},
)

if __name__ == "__main__":
    cli.main(APP)
