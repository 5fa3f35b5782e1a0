"""The motion-content network: `objectwise mcnet`. `docs/models/mcnet.md` explains the presets."""

from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.forecasting.settings import NextFramesConfig


class McnetConfig(ModelConfig, NextFramesConfig, model="objectwise.models:MotionContentNetwork"):
    pass


_LAPTOP = McnetConfig(
    given_frames=4,
    future_frames=5,
    trained_future=5,
    filters="16,32",
    convolutions="2,2",
    motion_kernels="5,5",
    gradient_weight=0.2,
    steps=7000,
    batch_size=4,
    optimizer="muon",
    learning_rate=3e-3,
    warmup_steps=100,
    clip_norm=1.0,
    validation_examples=32,
    validate_every=2000,
)
_KTH_PAPER = McnetConfig(
    image_height=128,
    image_width=128,
    channels=1,
    future_frames=20,
    adversary_weight=0.02,
    steps=100_000,
    batch_size=8,
    learning_rate=1e-4,
    adam_beta_1=0.5,
    decay="none",
    validation_examples=32,
    validate_every=5000,
)

_PRESETS = {
    "flying_mnist_paper_small": Preset(
        Kind.PUBLISHED, _LAPTOP.replaced(dataset="flying_mnist", train_examples=8000, test_examples=500)
    ),
    "general": Preset(
        Kind.ADAPTED, _LAPTOP.replaced(adds_last_frame=True, max_pixels=144 * 192, crop_size=32, steps=2500)
    ),
    "kth_paper": Preset(Kind.PUBLISHED, _KTH_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="mcnet",
    summary="MCnet predicts a video's next frames, from separate encodings of its motion and its content.",
    task_name="objectwise.runner.tasks.forecasting.frames:NextFrames",
)

if __name__ == "__main__":
    cli.main(APP)
