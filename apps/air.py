"""Attend, Infer, Repeat: `objectwise air`. `docs/models/air.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import generate, sweep
from objectwise.runner import App, Config, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.counting.settings import CanvasConfig


class AirConfig(ModelConfig, CanvasConfig, model="objectwise.models:Air", without=("served_particles",)):
    annealing_steps: int = 500

    inference_fields = (*CanvasConfig.inference_fields, "num_objects")
    swept_estimators = ("vimco", "ww", "nvil")
    swept_particles = (2, 5, 10)

    def for_group(self, loss_name: str) -> Config:
        return self.replaced(clip_norm=0.0) if loss_name == "control_loss" else self


LAPTOP: dict[str, Any] = {
    "channels": 1,
    "steps": 2500,
    "batch_size": 16,
    "learning_rate": 2e-3,
    "warmup_steps": 50,
    "clip_norm": 300.0,
    "validate_every": 500,
    "validation_examples": 64,
    "object_cost": 40.0,
}
PAPER: dict[str, Any] = {
    "channels": 1,
    "steps": 2_000_000,
    "batch_size": 32,
    "particles": 5,
    "optimizer": "rmsprop",
    "momentum": 0.9,
    "learning_rate": 1e-5,
    "warmup_steps": 1000,
    "decay": "thirds",
    "test_particles": 1000,
    "likelihood_examples": 10_000,
}
PAPER_OBJECTS: dict[str, Any] = {"guided": False, "what_size": 50, "hidden_size": 256, "depth": 2, "size_spread": 0.3}
_DIGITS = AirConfig(dataset="multi_mnist", train_examples=30_000, test_examples=3000, **LAPTOP)
_THESIS = AirConfig(dataset="multi_mnist", **PAPER, **PAPER_OBJECTS)
# The count prior and the optimizer of Pyro's AIR, whose counts others have reproduced.
_PAPER = _THESIS.replaced(
    presence_prior=0.01, steps=200_000, batch_size=64, optimizer="adam", momentum=0.0, learning_rate=1e-4, decay="none"
)
_PAPER_SMALL = _DIGITS.replaced(
    guided=False,
    train_examples=0,
    what_size=20,
    hidden_size=192,
    depth=2,
    presence_prior=0.01,
    # The paper's annealing of that prior, but further. Otherwise a blank object may come before a lone digit.
    object_cost=60.0,
    annealing_steps=15_000,
    steps=30_000,
    candidates=4,
    trial_share=0.15,
    batch_size=16,
    particles=3,
    learning_rate=7e-4,
    warmup_steps=200,
    validate_every=1000,
    validation_examples=256,
)

_PRESETS = {
    "multi_mnist_paper_small": Preset(Kind.PUBLISHED, _PAPER_SMALL),
    "multi_mnist": Preset(Kind.ADAPTED, _DIGITS),
    "multi_mnist_bernoulli": Preset(Kind.ADAPTED, _DIGITS.replaced(pixel_distribution="bernoulli")),
    "moving_mnist": Preset(
        Kind.ADAPTED, _DIGITS.replaced(dataset="moving_mnist_frames", test_examples=5000, likelihood_examples=500)
    ),
    "general": Preset(
        Kind.ADAPTED, AirConfig(**LAPTOP).replaced(num_objects=5, size_spread=0.3, max_pixels=64 * 64, channels=0)
    ),
    "multi_mnist_paper": Preset(Kind.PUBLISHED, _PAPER),
    "multi_mnist_bernoulli_paper": Preset(
        Kind.PUBLISHED, _THESIS.replaced(pixel_distribution="bernoulli", estimator="ww", test_particles=5000)
    ),
    "moving_mnist_paper": Preset(Kind.PUBLISHED, _THESIS.replaced(dataset="moving_mnist_frames")),
}

APP = App.from_presets(
    _PRESETS,
    name="air",
    summary="Attend, Infer, Repeat counts and locates bright objects without labels.",
    task_name="objectwise.runner.tasks.counting.stills:Counting",
    commands=generate.COMMANDS | {"sweep": sweep.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
