"""β-VAE: `objectwise beta_vae`. `docs/models/beta_vae.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, DensityConfig, ImageConfig, Kind, cli
from objectwise.runner.tasks.density.settings import ImageDensityConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class BetaVaeConfig(ImageDensityConfig):
    """Adds the arguments of `models.BetaVae`."""

    beta: float = 4.0
    particles: int = 1
    served_particles: int = 16
    latent_size: int = 10
    hidden_size: int = 1200
    encoder_layers: int = 2
    decoder_layers: int = 3
    decoder_activation: str = "tanh"
    pooling: int = 1
    separable_size: int = 0
    round_pixels: bool = dataclasses.field(default=False, kw_only=True)

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import BetaVae

        return BetaVae(**self.fields_beyond(DensityConfig, ImageConfig), **keras_arguments)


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
_FORMER_SPRITES = dataclasses.replace(_LAPTOP, train_examples=30_000, **_SPRITES)

PRESETS = {
    "sprites": dataclasses.replace(_FORMER_SPRITES, round_pixels=True),
    "general": dataclasses.replace(_LAPTOP, max_pixels=64 * 64),
    "sprites_paper": BetaVaeConfig(
        optimizer="adagrad",
        learning_rate=1e-2,
        decay="none",
        steps=1_000_000,
        batch_size=64,
        validate_every=10_000,
        test_examples=100,
        test_particles=500,
        **_SPRITES,
    ),
}

APP = App(
    name="beta_vae",
    summary="A β-VAE learns one latent for each factor that varies in images of one object.",
    task_name="objectwise.runner.tasks.density.disentangling:DisentangledImages",
    presets=PRESETS,
    former_presets={"sprites": [_FORMER_SPRITES]},
    kinds={
        Kind.PUBLISHED: ("sprites_paper",),
        Kind.ADAPTED: ("sprites", "general"),
    },
    commands={"traverse": analysis.TRAVERSE},
)

if __name__ == "__main__":
    cli.main(APP)
