"""The layered recursive GAN: `objectwise lr_gan`. `docs/models/lr_gan.md` explains the presets."""

from objectwise.apps.commands import draw
from objectwise.runner import App, Config, ImageConfig, Kind, ModelConfig, Preset, cli, setting


class LrGanConfig(ModelConfig, ImageConfig, model="objectwise.models:LayeredGan"):
    discriminator_pace: float = setting(1.0, "The discriminator's learning rate, as a share of the generator's.")

    inference_fields = (*ImageConfig.inference_fields, "num_objects")

    def for_group(self, loss_name: str) -> Config:
        return self.replaced(learning_rate=self.learning_rate * (self.discriminator_pace if loss_name == "loss" else 1))


_LAPTOP = LrGanConfig(
    noise_size=32,
    filters="64,32",
    background_filters="8",
    background_resolution=0.01,
    discriminator_filters="16,32,64",
    object_resolution=0.5,
    max_pixels=32 * 32,
    steps=30_000,
    batch_size=32,
    learning_rate=1e-3,
    discriminator_pace=0.3,
    warmup_steps=200,
    adam_beta_1=0.5,
    validate_every=3000,
)
_PAPER = LrGanConfig(
    dataset="mnist_two",
    steps=100_000,
    batch_size=64,
    learning_rate=2e-4,
    adam_beta_1=0.5,
    decay="none",
    test_examples=2500,
)

_PRESETS = {
    "mnist_two_paper_small": Preset(
        Kind.PUBLISHED,
        _LAPTOP.replaced(
            dataset="mnist_two", image_height=32, image_width=32, train_examples=40_000, test_examples=2500
        ),
    ),
    "general": Preset(
        Kind.PUBLISHED, _LAPTOP.replaced(background_filters="16,8", background_resolution=0.25, largest_object=0.6)
    ),
    "mnist_two_paper": Preset(Kind.PUBLISHED, _PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="lr_gan",
    summary="LR-GAN draws scenes with their masks: a background, and then one object after another.",
    task_name="objectwise.runner.tasks.generation.scenes:LayeredScenes",
    commands={"sample": draw.SAMPLE},
)

if __name__ == "__main__":
    cli.main(APP)
