"""The variational RNN: `objectwise vrnn`. `docs/models/vrnn.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps import air
from objectwise.apps.commands import generate
from objectwise.runner import App, Kind, cli
from objectwise.runner.tasks.counting.settings import ClipConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class VrnnConfig(ClipConfig):
    """Adds the arguments of `models.Vrnn`."""

    latent_size: int = 60
    hidden_size: int = 256
    depth: int = 1
    filters: str = ""
    estimator: str = "fivo"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Vrnn

        return Vrnn(**self.model_arguments(), **keras_arguments)


_LAPTOP = VrnnConfig(
    steps=1500, batch_size=16, particles=3, train_frames=5, learning_rate=2e-3, warmup_steps=50, clip_norm=300.0
)
_PAPER = dataclasses.replace(
    VrnnConfig(**air.PAPER), dataset="moving_mnist", latent_size=165, depth=3, train_frames=10, decay="none"
)

PRESETS = {
    "moving_mnist": dataclasses.replace(
        _LAPTOP, dataset="moving_mnist", train_examples=10_000, test_examples=50, validation_examples=32
    ),
    "general": dataclasses.replace(_LAPTOP, max_pixels=64 * 64),
    "moving_mnist_paper": _PAPER,
    "moving_mnist_conv_paper": dataclasses.replace(_PAPER, filters="32,32,32,64,64,64", depth=1),
}

APP = App(
    name="vrnn",
    summary="The variational RNN models video with one vector a frame. It is SQAIR's baseline.",
    task_name="objectwise.runner.tasks.counting.clips:ClipDensity",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("moving_mnist", "general", "moving_mnist_paper", "moving_mnist_conv_paper"),
    },
    commands=generate.COMMANDS,
)

if __name__ == "__main__":
    cli.main(APP)
