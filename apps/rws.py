"""Reweighted wake-sleep and its rivals: `objectwise rws`. `docs/models/rws.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import parse, sweep
from objectwise.runner import App, Config, ImageConfig, Kind, cli
from objectwise.runner.tasks.density.settings import DensityConfig, NumberConfig, SentenceConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class DiscreteConfig(DensityConfig):
    """Adds the arguments of `models.DiscreteModel`."""

    estimator: str = "ww"
    particles: int = 20
    served_particles: int = 64
    delta: float = 0.2
    first_temperature: float = 3.0
    last_temperature: float = 0.5
    control_size: int = 16
    sharpness: float = dataclasses.field(default=10.0, kw_only=True)

    swept_particles = (2, 5, 10, 20)

    def model_arguments(self) -> dict[str, Any]:
        return self.fields_beyond(DensityConfig, ImageConfig) | {"annealing_steps": self.steps}

    def for_group(self, loss_name: str) -> Config:
        # NVIL's baseline must reach the bound, which can be hundreds of nats from where it starts.
        faster = loss_name == "control_loss" and self.estimator == "nvil"
        return dataclasses.replace(self, learning_rate=10 * self.learning_rate) if faster else self


@dataclasses.dataclass(frozen=True)
class MixtureConfig(DiscreteConfig, NumberConfig):
    """Adds the arguments of `models.GaussianMixture`."""

    num_clusters: int = 20
    lowest: float = 0.0
    highest: float = 0.0
    hidden_size: int = 16
    adverse_start: bool = False
    raw_inputs: bool = False

    task_name = "objectwise.runner.tasks.density.numbers:NumberDensity"
    signed_fields = ("lowest", "highest")
    slow_to_score = False
    swept_estimators = ("ws", "ww", "delta_ww", "reinforce", "vimco", "relax", "concrete")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import GaussianMixture

        return GaussianMixture(**self.model_arguments(), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class PcfgConfig(DiscreteConfig, SentenceConfig):
    """Adds the arguments of `models.Pcfg`."""

    max_words: int = 25
    hidden_size: int = 100
    follows_position: bool = False
    start_spread: float = 1.0

    task_name = "objectwise.runner.tasks.density.sentences:SentenceDensity"
    inference_fields = (*DiscreteConfig.inference_fields, "max_words")
    swept_estimators = ("ws", "ww", "vimco", "reinforce")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Pcfg

        return Pcfg(**self.model_arguments(), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class BeliefNetConfig(DiscreteConfig, ImageConfig):
    """Adds the arguments of `models.SigmoidBeliefNet`."""

    depth: int = 3
    width: int = 200

    swept_estimators = ("ww", "vimco")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import SigmoidBeliefNet

        return SigmoidBeliefNet(**self.model_arguments(), **keras_arguments)


_PLAIN_ADAM: dict[str, Any] = {"learning_rate": 1e-3, "adam_epsilon": 1e-8, "decay": "none"}
_GMM_PAPER = MixtureConfig(
    dataset="gaussian_mixture",
    highest=190.0,
    adverse_start=True,
    raw_inputs=True,
    steps=100_000,
    batch_size=100,
    validate_every=10_000,
    validation_examples=100,
    test_examples=1000,
    **_PLAIN_ADAM,
)
_PCFG_PAPER = PcfgConfig(
    dataset="astronomers",
    estimator="ws",
    steps=2000,
    batch_size=2,
    validate_every=200,
    validation_examples=32,
    test_examples=200,
    test_particles=250,
    **_PLAIN_ADAM,
)
_SBN = BeliefNetConfig(
    particles=5, steps=8000, batch_size=48, learning_rate=3e-3, validate_every=2000, test_examples=200
)
_MNIST: dict[str, Any] = {"dataset": "mnist", "image_height": 28, "image_width": 28, "channels": 1}

PRESETS = {
    "gmm": dataclasses.replace(_GMM_PAPER, steps=10_000, learning_rate=5e-3, validate_every=1000),
    "pcfg": dataclasses.replace(
        _PCFG_PAPER, hidden_size=32, follows_position=True, steps=1000, learning_rate=1e-2, decay="cosine"
    ),
    "sbn": dataclasses.replace(_SBN, **_MNIST),
    "general": dataclasses.replace(_SBN, max_pixels=32 * 32, patience=5, validate_every=500),
    "gmm_general": MixtureConfig(estimator="delta_ww", steps=5000, batch_size=100, learning_rate=1e-2),
    "gmm_paper": _GMM_PAPER,
    "pcfg_paper": _PCFG_PAPER,
    "sbn_paper": dataclasses.replace(
        _SBN, steps=4_000_000, batch_size=24, validate_every=20_000, **_MNIST, **_PLAIN_ADAM
    ),
}

APP = App(
    name="rws",
    summary="Reweighted wake-sleep and its rivals train a Gaussian mixture, a grammar and a belief network.",
    task_name="objectwise.runner.tasks.density.images:ImageDensity",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("gmm", "sbn", "general", "gmm_general", "gmm_paper", "pcfg_paper", "sbn_paper"),
        Kind.ADAPTED: ("pcfg",),
    },
    commands={"parse": parse.COMMAND, "sweep": sweep.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
