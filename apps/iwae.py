"""The importance weighted autoencoder: `objectwise iwae`. `docs/models/iwae.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import converge, snr, sweep
from objectwise.runner import App, DensityConfig, ImageConfig, Kind, cli
from objectwise.runner.tasks.density.settings import ImageDensityConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class IwaeConfig(ImageDensityConfig):
    """Adds the arguments of `models.ImportanceWeightedAutoencoder`."""

    estimator: str = "iwae"
    particles: int = 8
    served_particles: int = 64
    groups: int = 2
    beta: float = 0.5
    latent_size: int = 50
    hidden_size: int = 200
    hidden_layers: int = 2
    activation: str = "tanh"

    swept_estimators = ("vae", "iwae", "miwae", "ciwae", "piwae", "dreg")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import ImportanceWeightedAutoencoder

        return ImportanceWeightedAutoencoder(**self.fields_beyond(DensityConfig, ImageConfig), **keras_arguments)


_MNIST: dict[str, Any] = {"dataset": "mnist", "image_height": 28, "image_width": 28, "channels": 1}
_LAPTOP = IwaeConfig(
    estimator="dreg",
    particles=4,
    hidden_size=256,
    activation="silu",
    steps=36_000,
    batch_size=100,
    learning_rate=2e-3,
    warmup_steps=200,
    clip_norm=200.0,
    validate_every=2000,
    test_examples=50,
)
_PAPER_EPOCH = 3000  # Steps of 20 over the paper's 60,000 digits.

PRESETS = {
    "mnist": dataclasses.replace(_LAPTOP, **_MNIST),
    "general": dataclasses.replace(_LAPTOP, steps=10_000, max_pixels=32 * 32, patience=5, validate_every=500),
    "mnist_paper": IwaeConfig(
        particles=64,
        groups=8,
        steps=3280 * _PAPER_EPOCH,
        batch_size=20,
        adam_epsilon=1e-4,
        decay="tripling",
        validate_every=10 * _PAPER_EPOCH,
        test_examples=50,
        **_MNIST,
    ),
}

APP = App(
    name="iwae",
    summary="An importance weighted autoencoder models the density of images, trained by any of six bounds.",
    task_name="objectwise.runner.tasks.density.images:ImageDensity",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("mnist", "general", "mnist_paper"),
    },
    commands={"snr": snr.COMMAND, "converge": converge.COMMAND, "sweep": sweep.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
