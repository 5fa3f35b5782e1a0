"""MOHART: `objectwise mohart`. `docs/models/mohart.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps import hart
from objectwise.apps.commands import track
from objectwise.runner import App, Kind, cli
from objectwise.runner.tasks.tracking.settings import TrackingConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class MohartConfig(hart.HartConfig):
    """Adds how the trackers are joined."""

    relations: str = "attention"
    heads: int = 4
    offsets: bool = True
    gated: bool = False
    watchful: bool = dataclasses.field(default=False, kw_only=True)

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Mohart, WatchfulMohart

        arguments = self.fields_beyond(TrackingConfig)
        kind = WatchfulMohart if arguments.pop("watchful") else Mohart
        return kind(**arguments, num_objects=self.num_objects, **keras_arguments)


_TOY: dict[str, Any] = {"glimpse_size": 16, "num_objects": 4, "positions": True, "blackout_rate": 0.0, "jitter": 0.0}
_TOY |= {
    "train_examples": 2000,
    "test_examples": 200,
    "first_frames": 0,
    "train_frames": 8,
    "batch_size": 8,
    "steps": 1500,
}
_FORCES = MohartConfig(dataset="forces", lookahead=1, gated=True, **hart.LAPTOP | _TOY)
_CROWDS: dict[str, Any] = hart.LAPTOP | {"num_objects": 3, "batch_size": 6, "crop_size": 112}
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
    crop_size=192,
    clips=10_000,
    train_share=0.7,
    **hart.PAPER,
)
_FIRST_EDITIONS = {
    "mot_paper": _PAPER,
    "drone_paper": dataclasses.replace(_PAPER, num_objects=10, batch_size=32, steps=50_000),
    "forces_paper": dataclasses.replace(_PAPER, dataset="forces", lookahead=1, num_objects=4, train_frames=16),
}
_FIRST_CROWDS = {
    "pedestrians": MohartConfig(**_CROWDS, **hart.STREETS),
    "general": MohartConfig(generated_share=0.3, **_CROWDS),
}
_WATCHFUL: dict[str, Any] = hart._RESNET | {"watchful": True, "glimpse_size": 48, "blackout_rate": 0.6}
_WATCHFUL |= {"clips": 1500, "steps": 1100, "first_frames": 5, "stage_steps": 800}
_REAL_VIDEO: dict[str, Any] = hart._CROPS | {"blackout_rate": 0.3}

PRESETS = {
    "forces": _FORCES,
    "repulsion": dataclasses.replace(_FORCES, dataset="repulsion", lookahead=3, train_frames=12),
    **{name: dataclasses.replace(first, **_WATCHFUL) for name, first in _FIRST_CROWDS.items()},
    "mot_paper": dataclasses.replace(_FIRST_EDITIONS["mot_paper"], **_REAL_VIDEO),
    "drone_paper": dataclasses.replace(_FIRST_EDITIONS["drone_paper"], **_REAL_VIDEO),
    "forces_paper": dataclasses.replace(_FIRST_EDITIONS["forces_paper"], gated=True),
}

APP = App(
    name="mohart",
    summary="MOHART follows several objects at once, with trackers that tell each other what they see.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    presets=PRESETS,
    kinds={
        Kind.ADAPTED: tuple(_FIRST_EDITIONS),
        Kind.OUR_OWN: ("forces", "repulsion", "pedestrians", "general"),
    },
    former_presets={name: (first,) for name, first in (_FIRST_EDITIONS | _FIRST_CROWDS).items()},
    commands={"predict": track.PREDICT},
)

if __name__ == "__main__":
    cli.main(APP)
