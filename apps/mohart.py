"""MOHART: `objectwise mohart`. `docs/models/mohart.md` explains the presets."""

from typing import TYPE_CHECKING, Any

from objectwise.apps import hart
from objectwise.apps.commands import track
from objectwise.runner import App, Kind, ModelConfig, Preset, cli, setting
from objectwise.runner.tasks.tracking.settings import TrackingConfig

if TYPE_CHECKING:
    from objectwise.models import Model


class MohartConfig(ModelConfig, TrackingConfig, model="objectwise.models:Mohart"):
    watchful: bool = setting(
        False, "Train `WatchfulMohart`, which notices that it has lost an object. It needs a `blackout_rate` above 0."
    )

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Mohart, WatchfulMohart

        model_class = WatchfulMohart if self.watchful else Mohart
        return model_class(**self.model_arguments(), **keras_arguments)


class PublishedMohartConfig(
    ModelConfig, TrackingConfig, model="objectwise.models:PublishedMohart", without=("offsets", "gated")
):
    pass


_LAPTOP = MohartConfig(**hart.LAPTOP)
_FORCES = _LAPTOP.replaced(
    dataset="forces",
    train_examples=2000,
    test_examples=200,
    num_objects=4,
    glimpse_size=16,
    positions=True,
    gated=True,
    lookahead=1,
    blackout_rate=0.0,
    jitter=0.0,
    first_frames=0,
    train_frames=8,
    batch_size=8,
    steps=1500,
)
_CROWDS = _LAPTOP.replaced(
    num_objects=3,
    crop_size=112,
    clips=1500,
    watchful=True,
    glimpse_size=48,
    blackout_rate=0.6,
    first_frames=5,
    stage_steps=800,
    batch_size=6,
    steps=1100,
    **hart.RESNET,
)
_PAPER = MohartConfig(
    v1="mohart",
    dorsal="none",
    ventral_maps=0,
    hidden_size=128,
    offsets=False,
    num_objects=5,
    steps=100_000,
    batch_size=10,
    learning_rate=5e-6,
    train_frames=30,
    train_share=0.7,
    **hart.PAPER,
)
_PAPER_VIDEO = _PAPER.replaced(blackout_rate=0.3, **hart.CROPS)
_PAPER_FORCES = _PAPER.replaced(
    dataset="forces",
    num_objects=4,
    positions=True,
    gated=True,
    lookahead=1,
    train_frames=16,
    crop_size=192,
    clips=10_000,
)
_FORCES_PAPER_SMALL = PublishedMohartConfig(
    dataset="forces",
    train_examples=4000,
    test_examples=200,
    validation_examples=64,
    num_objects=4,
    glimpse_size=12,
    hidden_size=128,
    zoneout=0.0,
    area_weight=0.3,
    lookahead=1,
    first_frames=0,
    train_frames=16,
    steps=4000,
    batch_size=8,
    optimizer="muon",
    learning_rate=3e-3,
    warmup_steps=100,
    clip_norm=2.0,
    validate_every=2000,
)

_PRESETS = {
    "forces_paper_small": Preset(Kind.PUBLISHED, _FORCES_PAPER_SMALL),
    "forces": Preset(Kind.OUR_OWN, _FORCES),
    "repulsion": Preset(Kind.OUR_OWN, _FORCES.replaced(dataset="repulsion", lookahead=3, train_frames=12)),
    "pedestrians": Preset(Kind.OUR_OWN, _CROWDS.replaced(**hart.STREETS)),
    "general": Preset(Kind.OUR_OWN, _CROWDS.replaced(generated_share=0.3)),
    "mot_paper": Preset(Kind.ADAPTED, _PAPER_VIDEO),
    "drone_paper": Preset(Kind.ADAPTED, _PAPER_VIDEO.replaced(num_objects=10, batch_size=32, steps=50_000)),
    "forces_paper": Preset(Kind.ADAPTED, _PAPER_FORCES),
}

APP = App.from_presets(
    _PRESETS,
    name="mohart",
    summary="MOHART follows several objects at once, with trackers that tell each other what they see.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    commands={"predict": track.PREDICT},
)

if __name__ == "__main__":
    cli.main(APP)
