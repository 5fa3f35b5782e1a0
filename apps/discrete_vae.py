"""The discrete VAE: `objectwise discrete_vae`. `docs/models/discrete_vae.md` explains the presets."""

from typing import Any

from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.density.settings import ImageDensityConfig


class DiscreteVaeConfig(ModelConfig, ImageDensityConfig, model="objectwise.models:DiscreteVae"):
    served_particles: int = 16


_MNIST: dict[str, Any] = {"dataset": "mnist", "image_height": 28, "image_width": 28, "channels": 1}
_LAPTOP = DiscreteVaeConfig(
    bits=32,
    groups=2,
    gaussian_layers=2,
    layer_size=16,
    embedding_size=208,
    hidden_size=128,
    hidden_layers=1,
    prior_size=192,
    decoder_layers=2,
    gibbs_sweeps=15,
    kl_warmup=1000,
    steps=16_000,
    batch_size=200,
    optimizer="muon",
    learning_rate=2e-3,
    weight_decay=0.02,
    warmup_steps=200,
    clip_norm=200.0,
    validate_every=5000,
    test_examples=200,
    test_particles=1000,
)
_EPOCH = 500  # Steps of 100 digits.
_PAPER = DiscreteVaeConfig(
    kl_warmup=5 * _EPOCH,
    steps=2000 * _EPOCH,
    batch_size=100,
    learning_rate=3e-4,
    decay="exponential",
    half_life=300 * _EPOCH,
    validate_every=10 * _EPOCH,
    test_particles=10_000,
    test_examples=50,
    **_MNIST,
)

_PRESETS = {
    "mnist_paper_small": Preset(Kind.PUBLISHED, _LAPTOP.replaced(**_MNIST)),
    "general": Preset(
        Kind.PUBLISHED,
        _LAPTOP.replaced(steps=10_000, kl_warmup=300, max_pixels=32 * 32, patience=5, validate_every=500),
    ),
    "mnist_paper": Preset(Kind.PUBLISHED, _PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="discrete_vae",
    summary="A discrete VAE models the density of images, and gives each a binary code.",
    task_name="objectwise.runner.tasks.density.images:ImageDensity",
)

if __name__ == "__main__":
    cli.main(APP)
