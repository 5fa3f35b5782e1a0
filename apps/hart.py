"""HART: `objectwise hart`. `docs/models/hart.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import track
from objectwise.runner import App, Kind, ModelConfig, Preset, cli, setting
from objectwise.runner.config import Stage
from objectwise.runner.tasks.tracking.settings import TrackingConfig

_OF_MOHART = ("relations", "heads", "offsets", "gated", "num_objects")


class HartConfig(ModelConfig, TrackingConfig, model="objectwise.models:Hart", without=_OF_MOHART):
    pass


class PublishedHartConfig(ModelConfig, TrackingConfig, model="objectwise.models:PublishedHart", without=_OF_MOHART):
    longest_frames: int = setting(
        0,
        "Clips double from `first_frames` to this length, by being played to and fro, and each stage has half the "
        "steps of the last. 0 keeps the usual curriculum.",
    )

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
PAPER: dict[str, Any] = {"optimizer": "rmsprop", "momentum": 0.9, "decay": "none", "warmup_steps": 1000}
RESNET: dict[str, Any] = {"v1": "resnet18", "pretrained": "timm/resnet18.a1_in1k"}
# These clips take 3 GB of disk. `positions` stays off: a place in a crop says nothing of a place in a whole frame.
CROPS: dict[str, Any] = {"crop_size": 128, "clips": 2000}
_PAPER = HartConfig(
    dorsal="dynamic",
    ventral_maps=5,
    hidden_size=100,
    steps=400_000,
    train_frames=30,
    first_frames=5,
    stage_steps=12_000,
    **PAPER,
    **CROPS,
)
_KITTI = _PAPER.replaced(
    glimpse_size=56, dropout=0.25, batch_size=10, learning_rate=3.33e-6, train_share=0.8, test_frames=60, **RESNET
)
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
    **RESNET,
)

_PRESETS = {
    "generic_paper_small": Preset(Kind.PUBLISHED, _GENERIC_PAPER_SMALL),
    # `clips` are shared among all of a user's videos, where `train_examples` would drop the last ones.
    "published_general": Preset(
        Kind.PUBLISHED, _GENERIC_PAPER_SMALL.replaced(dataset="", train_examples=0, test_examples=0, clips=3000)
    ),
    "kth_paper": Preset(Kind.ADAPTED, _PAPER.replaced(v1="kth", glimpse_size=28, batch_size=16, learning_rate=3.33e-5)),
    "kitti_paper": Preset(Kind.ADAPTED, _KITTI),
    "kitti_app_att_paper": Preset(Kind.ADAPTED, _KITTI.replaced(appearance_loss=False)),
    "kitti_spatial_att_paper": Preset(
        Kind.ADAPTED, _KITTI.replaced(dorsal="none", spatial_loss=False, appearance_loss=False)
    ),
    "generic": Preset(
        Kind.OUR_OWN, HartConfig(dataset="wanderers", train_examples=3000, test_examples=100, **LAPTOP), retired=True
    ),
    "pedestrians": Preset(Kind.OUR_OWN, HartConfig(**LAPTOP, **STREETS), retired=True),
    "general": Preset(Kind.OUR_OWN, HartConfig(generated_share=0.3, **LAPTOP), retired=True),
}

APP = App.from_presets(
    _PRESETS,
    name="hart",
    summary="HART follows any object through video from its first box.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    commands={"predict": track.PREDICT},
    data_preset="published_general",
)

if __name__ == "__main__":
    cli.main(APP)
