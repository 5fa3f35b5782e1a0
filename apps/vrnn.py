"""The variational RNN: `objectwise vrnn`. `docs/models/vrnn.md` explains the presets."""

from objectwise.apps import air
from objectwise.apps.commands import generate
from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.counting.settings import ClipConfig


class VrnnConfig(ModelConfig, ClipConfig, model="objectwise.models:Vrnn", without=("served_particles",)):
    pass


_LAPTOP = VrnnConfig(
    steps=1500, batch_size=16, particles=3, train_frames=5, learning_rate=2e-3, warmup_steps=50, clip_norm=300.0
)
_PAPER = VrnnConfig(**air.PAPER).replaced(
    dataset="moving_mnist", latent_size=165, depth=3, train_frames=10, decay="none"
)

_PRESETS = {
    "moving_mnist": Preset(
        Kind.PUBLISHED,
        _LAPTOP.replaced(dataset="moving_mnist", train_examples=10_000, test_examples=50, validation_examples=32),
    ),
    "general": Preset(Kind.PUBLISHED, _LAPTOP.replaced(max_pixels=64 * 64)),
    "moving_mnist_paper": Preset(Kind.PUBLISHED, _PAPER),
    "moving_mnist_conv_paper": Preset(Kind.PUBLISHED, _PAPER.replaced(filters="32,32,32,64,64,64", depth=1)),
}

APP = App.from_presets(
    _PRESETS,
    name="vrnn",
    summary="The variational RNN models video with one vector a frame. It is SQAIR's baseline.",
    task_name="objectwise.runner.tasks.counting.clips:ClipDensity",
    commands=generate.COMMANDS,
)

if __name__ == "__main__":
    cli.main(APP)
