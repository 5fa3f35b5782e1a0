"""Reweighted wake-sleep and its rivals: `objectwise rws`. `docs/models/rws.md` explains the presets."""

from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import parse, sweep
from objectwise.runner import App, Config, ImageConfig, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.density.settings import DensityConfig, NumberConfig, SentenceConfig

if TYPE_CHECKING:
    from objectwise.models import Model


_OF_SCHEDULE = ("annealing_steps",)  # A temperature is annealed over all the steps.


class DiscreteConfig(ModelConfig, DensityConfig):
    swept_particles = (2, 5, 10, 20)

    def make_model(self, **keras_arguments: Any) -> "Model":
        return super().make_model(annealing_steps=self.steps, **keras_arguments)

    def for_group(self, loss_name: str) -> Config:
        # NVIL's baseline must reach the bound, which can be hundreds of nats from where it starts.
        faster = loss_name == "control_loss" and self.estimator == "nvil"
        return self.replaced(learning_rate=10 * self.learning_rate) if faster else self


class MixtureConfig(DiscreteConfig, NumberConfig, model="objectwise.models:GaussianMixture", without=_OF_SCHEDULE):
    particles: int = 20
    highest: float = 0.0

    task_name = "objectwise.runner.tasks.density.numbers:NumberDensity"
    signed_fields = ("lowest", "highest")
    slow_to_score = False
    swept_estimators = ("ws", "ww", "delta_ww", "reinforce", "vimco", "relax", "concrete")


class PcfgConfig(DiscreteConfig, SentenceConfig, model="objectwise.models:Pcfg", without=_OF_SCHEDULE):
    particles: int = 20

    task_name = "objectwise.runner.tasks.density.sentences:SentenceDensity"
    inference_fields = (*DiscreteConfig.inference_fields, "max_words")
    swept_estimators = ("ws", "ww", "vimco", "reinforce")


class BeliefNetConfig(DiscreteConfig, ImageConfig, model="objectwise.models:SigmoidBeliefNet", without=_OF_SCHEDULE):
    particles: int = 20

    swept_estimators = ("ww", "vimco")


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

_PRESETS = {
    "gmm": Preset(Kind.PUBLISHED, _GMM_PAPER.replaced(steps=10_000, learning_rate=5e-3, validate_every=1000)),
    "pcfg": Preset(
        Kind.ADAPTED,
        _PCFG_PAPER.replaced(hidden_size=32, follows_position=True, steps=1000, learning_rate=1e-2, decay="cosine"),
    ),
    "sbn": Preset(Kind.PUBLISHED, _SBN.replaced(**_MNIST)),
    "general": Preset(Kind.PUBLISHED, _SBN.replaced(max_pixels=32 * 32, patience=5, validate_every=500)),
    "gmm_general": Preset(
        Kind.PUBLISHED, MixtureConfig(estimator="delta_ww", steps=5000, batch_size=100, learning_rate=1e-2)
    ),
    "gmm_paper": Preset(Kind.PUBLISHED, _GMM_PAPER),
    "pcfg_paper": Preset(Kind.PUBLISHED, _PCFG_PAPER),
    "sbn_paper": Preset(
        Kind.PUBLISHED, _SBN.replaced(steps=4_000_000, batch_size=24, validate_every=20_000, **_MNIST, **_PLAIN_ADAM)
    ),
}

APP = App.from_presets(
    _PRESETS,
    name="rws",
    summary="Reweighted wake-sleep and its rivals train a Gaussian mixture, a grammar and a belief network.",
    task_name="objectwise.runner.tasks.density.images:ImageDensity",
    commands={"parse": parse.COMMAND, "sweep": sweep.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
