"""The importance weighted autoencoder: `objectwise iwae`. `docs/models/iwae.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import converge, snr, sweep
from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.density.settings import ImageDensityConfig


class IwaeConfig(ModelConfig, ImageDensityConfig, model="objectwise.models:ImportanceWeightedAutoencoder"):
    swept_estimators = ("vae", "iwae", "miwae", "ciwae", "piwae", "dreg")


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
_MNIST_PAPER = IwaeConfig(
    particles=64,
    groups=8,
    steps=3280 * _PAPER_EPOCH,
    batch_size=20,
    adam_epsilon=1e-4,
    decay="tripling",
    validate_every=10 * _PAPER_EPOCH,
    test_examples=50,
    **_MNIST,
)

_PRESETS = {
    "mnist": Preset(Kind.PUBLISHED, _LAPTOP.replaced(**_MNIST)),
    "general": Preset(
        Kind.PUBLISHED, _LAPTOP.replaced(steps=10_000, max_pixels=32 * 32, patience=5, validate_every=500)
    ),
    "mnist_paper_small": Preset(Kind.PUBLISHED, _LAPTOP.replaced(hidden_size=512, particles=8, **_MNIST)),
    "mnist_paper": Preset(Kind.PUBLISHED, _MNIST_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="iwae",
    summary="An importance weighted autoencoder models the density of images, trained by any of six bounds.",
    task_name="objectwise.runner.tasks.density.images:ImageDensity",
    commands={"snr": snr.COMMAND, "converge": converge.COMMAND, "sweep": sweep.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
