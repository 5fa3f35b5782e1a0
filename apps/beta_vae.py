"""β-VAE: `objectwise beta_vae`. `docs/models/beta_vae.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.density.settings import ImageDensityConfig


class BetaVaeConfig(ModelConfig, ImageDensityConfig, model="objectwise.models:BetaVae"):
    served_particles: int = 16


_SPRITES: dict[str, Any] = {"dataset": "sprites", "image_height": 64, "image_width": 64, "channels": 1}
_LAPTOP = BetaVaeConfig(
    beta=8.0,
    hidden_size=128,
    separable_size=32,
    decoder_layers=2,
    decoder_activation="silu",
    pooling=2,
    steps=6000,
    batch_size=32,
    learning_rate=3e-3,
    warmup_steps=200,
    validation_examples=64,
    validate_every=3000,
    test_examples=100,
    test_particles=500,
)
_SPRITES_PAPER_SMALL = _LAPTOP.replaced(
    beta=6.0,
    hidden_size=256,
    separable_size=0,
    decoder_layers=3,
    decoder_activation="tanh",
    round_pixels=True,
    steps=25_000,
    batch_size=64,
    learning_rate=1.5e-3,
    **_SPRITES,
)
_SPRITES_PAPER = BetaVaeConfig(
    optimizer="adagrad",
    learning_rate=1e-2,
    decay="none",
    steps=1_000_000,
    batch_size=64,
    validate_every=10_000,
    test_examples=100,
    test_particles=500,
    **_SPRITES,
)

_PRESETS = {
    "sprites": Preset(Kind.ADAPTED, _LAPTOP.replaced(train_examples=30_000, round_pixels=True, **_SPRITES)),
    "general": Preset(Kind.ADAPTED, _LAPTOP.replaced(max_pixels=64 * 64)),
    "sprites_paper_small": Preset(Kind.PUBLISHED, _SPRITES_PAPER_SMALL),
    "sprites_paper": Preset(Kind.PUBLISHED, _SPRITES_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="beta_vae",
    summary="A β-VAE learns one latent for each factor that varies in images of one object.",
    task_name="objectwise.runner.tasks.density.disentangling:DisentangledImages",
    commands={"traverse": analysis.TRAVERSE},
)

if __name__ == "__main__":
    cli.main(APP)
