"""The constellation autoencoder: `objectwise ccae`. `docs/models/ccae.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.runner import App, Config, Kind, cli
from objectwise.runner.tasks.capsules.settings import PointConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class CapsuleConfig(Config):
    """Adds the arguments of `models.ObjectCapsules`."""

    num_objects: int = 3
    code_size: int = 32
    set_size: int = 32
    heads: int = 1
    depth: int = 3
    hidden_size: int = 64
    similarity: bool = False
    deformations: bool = True
    deformation_weight: float = 10.0
    min_scale: float = 0.01
    object_noise: float = 4.0
    num_classes: int = 2
    prior_within: float = 0.0
    prior_between: float = 0.0
    posterior_within: float = 0.0
    posterior_between: float = 0.0
    running_usage: bool = True
    bottleneck_size: int = dataclasses.field(default=0, kw_only=True)
    absence_penalty: float = dataclasses.field(default=0.0, kw_only=True)
    plain_pooling: bool = dataclasses.field(default=False, kw_only=True)


@dataclasses.dataclass(frozen=True)
class CcaeConfig(CapsuleConfig, PointConfig):
    """Adds the arguments of `models.Ccae`, and the number of points that training pads each scene to."""

    similarity: bool = True
    num_votes: int = 4
    decoder_kind: str = "capsules"
    guided: bool = False
    winner_weight: float = 1.0
    max_points: int = 0
    sum_winner_losses: bool = False
    offset_range: float = 0.0
    pose_gain: float = 0.02
    point_range: float = dataclasses.field(default=0.0, kw_only=True)

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Ccae

        arguments = self.fields_beyond(Config)
        del arguments["max_points"]
        return Ccae(**arguments, **keras_arguments)


def paper_schedule(batch_size: int) -> dict[str, Any]:
    optimizer = {"optimizer": "rmsprop", "momentum": 0.9, "warmup_steps": 1000, "decay": "none"}
    return optimizer | {"steps": 300_000, "batch_size": batch_size, "learning_rate": 1e-5, "running_usage": False}


def released_settings(batch_size: int) -> dict[str, Any]:
    """What the authors' code has for both capsule models, and their paper leaves out or states otherwise."""
    networks = {"bottleneck_size": 32, "absence_penalty": 1e32, "plain_pooling": True}
    return networks | {"batch_size": batch_size, "rmsprop_epsilon": 0.01 / batch_size**2}


_GENERAL = CcaeConfig(
    guided=True,
    heads=2,
    depth=1,
    deformations=False,
    min_scale=0.02,
    steps=2000,
    learning_rate=2e-3,
    warmup_steps=50,
    clip_norm=20.0,
)
_DATA: dict[str, Any] = {"dataset": "constellations", "max_points": 11}
_GUIDED = dataclasses.replace(_GENERAL, train_examples=50_000, **_DATA)
_UNGUIDED = dataclasses.replace(_GUIDED, guided=False, depth=3, steps=10_000)
_FORMER_PAPER = CcaeConfig(
    set_size=512,
    heads=4,
    depth=4,
    hidden_size=128,
    prior_within=1.0,
    prior_between=64.0**2,
    winner_weight=10.0,
    **_DATA,
    **paper_schedule(64),
)
_PAPER = dataclasses.replace(
    _FORMER_PAPER,
    train_split="train_fresh",
    point_range=1.0,
    set_size=128,
    sum_winner_losses=True,
    offset_range=0.45,
    pose_gain=1.0,
    # In the authors' code, these two losses see only rounded presences, and so have no gradient.
    prior_within=0.0,
    prior_between=0.0,
    learning_rate=1e-4,
    **released_settings(32),
)
_PAPER_SMALL = CcaeConfig(
    train_examples=100_000,
    point_range=1.0,
    set_size=48,
    heads=2,
    deformation_weight=300.0,  # At the paper's 10, the deformations copy the points before any shape is learned.
    winner_weight=10.0,
    sum_winner_losses=True,
    offset_range=0.15,
    pose_gain=0.2,
    running_usage=False,
    steps=15_000,
    batch_size=64,
    optimizer="muon",
    learning_rate=2e-3,
    warmup_steps=100,
    clip_norm=20.0,
    validate_every=2500,
    validation_examples=1000,
    **_DATA,
)

PRESETS = {
    "constellations": _GUIDED,
    "constellations_unguided": _UNGUIDED,
    "constellations_baseline": dataclasses.replace(_UNGUIDED, decoder_kind="direct"),
    "general": _GENERAL,
    "constellations_paper_small": _PAPER_SMALL,
    "constellations_paper": _PAPER,
    "constellations_baseline_paper": dataclasses.replace(_PAPER, decoder_kind="direct"),
}

APP = App(
    name="ccae",
    summary="The constellation autoencoder groups points into the shapes that recur among them.",
    task_name="objectwise.runner.tasks.capsules.constellations:Constellations",
    presets=PRESETS,
    former_presets={
        "constellations_paper": [_FORMER_PAPER],
        "constellations_baseline_paper": [dataclasses.replace(_FORMER_PAPER, decoder_kind="direct")],
    },
    kinds={
        Kind.PUBLISHED: (
            "constellations_baseline",
            "constellations_paper_small",
            "constellations_paper",
            "constellations_baseline_paper",
        ),
        Kind.ADAPTED: ("constellations_unguided",),
        Kind.OUR_OWN: ("constellations", "general"),
    },
)

if __name__ == "__main__":
    cli.main(APP)
