"""IODINE: `objectwise iodine`. `docs/models/iodine.md` explains the presets."""

from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis, follow
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, VideoConfig, cli

if TYPE_CHECKING:
    from objectwise.models import Model


class PublishedConfig(ModelConfig, SegmentationConfig, model="objectwise.models:Iodine"):
    inference_fields = (
        *SegmentationConfig.inference_fields,
        *("num_slots", "min_slots", "restarts", "slot_cost", "iterations"),
    )


class AnchoredConfig(ModelConfig, SegmentationConfig, model="objectwise.models:AnchoredIodine"):
    iterations: int = 5
    latent_size: int = 32
    pixel_distribution: str = "logistic"
    pixel_scale: float = 0.03
    kl_weight: float = 1.0

    inference_fields = (*PublishedConfig.inference_fields, "refined_pixels")


class AnchoredSequenceConfig(AnchoredConfig, VideoConfig, model="objectwise.models:AnchoredIodine"):
    inference_fields = (*AnchoredConfig.inference_fields, "test_frames")
    task_name = "objectwise.runner.tasks.segmentation.video.task:VideoSegmentation"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import IodineSequence

        return IodineSequence("anchored", **self.model_arguments(), **keras_arguments)


class PublishedSequenceConfig(PublishedConfig, VideoConfig, model="objectwise.models:Iodine"):
    inference_fields = (*PublishedConfig.inference_fields, "test_frames")
    task_name = AnchoredSequenceConfig.task_name

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import IodineSequence

        return IodineSequence("published", **self.model_arguments(), **keras_arguments)


_LAPTOP: dict[str, Any] = {
    "channels": 3,
    "batch_size": 8,
    "learning_rate": 1.5e-3,
    "warmup_steps": 200,
    "clip_norm": 5.0,
    "validation_examples": 128,
    "iterations": 10,
    "train_iterations": 4,
    "latent_size": 24,
    "pixel_distribution": "gaussian",
    "pixel_scale": 0.2,
    "kl_weight": 0.2,
}
_PAPER: dict[str, Any] = {
    "channels": 3,
    "steps": 1_000_000,
    "adam_beta_1": 0.95,
    "adam_epsilon": 1e-8,
    "clip_norm": 5.0,
    "decay": "exponential",
    "half_life": 301_030,  # A tenth after a million steps.
    "validate_every": 5000,
}


def _square(side: int) -> dict[str, Any]:
    return {"image_height": side, "image_width": side}


_ANY_SCENE: dict[str, Any] = _LAPTOP | {
    "num_slots": 6,
    "object_size": 20.0,
    "scored_pixels": 384,
    "refined_pixels": 768,
}

_VIDEO = AnchoredSequenceConfig(steps=1200, validate_every=1200, train_frames=3, restarts=2, **_ANY_SCENE).replaced(
    num_slots=5,
    train_iterations=3,
    validation_examples=32,
)

_SHAPES = PublishedConfig(
    dataset="shapes",
    test_examples=500,
    steps=9000,
    batch_size=8,
    optimizer="muon",
    learning_rate=3e-3,
    warmup_steps=200,
    clip_norm=5.0,
    validation_examples=64,
    num_slots=3,
    iterations=12,
    train_iterations=3,
    latent_size=4,
    # With a smaller scale, one white slot and one black slot explain any binary image.
    pixel_distribution="gaussian",
    pixel_scale=0.5,
    kl_weight=0.1,
    decoder_filters=16,
    decoder_convolutions=3,
    decoder_gain=6.0,
    kernel_size=3,
    refiner_filters=24,
    hidden_size=64,
    lstm_size=64,
)
_FLYING_SHAPES = PublishedSequenceConfig(**vars(_SHAPES)).replaced(
    dataset="flying_shapes",
    train_examples=5000,
    test_examples=200,
    validation_examples=32,
    train_frames=3,
    train_iterations=2,
    steps=4000,
)
_TETROMINOES_PAPER_SMALL = _SHAPES.replaced(
    dataset="tetrominoes",
    test_examples=1000,
    steps=6000,
    validate_every=2000,
    iterations=40,
    latent_size=12,
    kl_weight=0.2,  # With less, a slot learns to draw parts of two objects.
    decoder_filters=40,
    decoder_convolutions=4,
    decoder_kernel_size=1,
    decoder_gain=1.0,
    lstm_size=0,
    hidden_size=128,
    spot_start=True,
)
_TETROMINOES = AnchoredConfig(
    dataset="tetrominoes",
    train_split="train_but_withheld",
    test_examples=1000,
    steps=16_000,
    validate_every=4000,
    restarts=4,
    **_LAPTOP,
)
_MULTI_DSPRITES_PAPER = PublishedConfig(
    dataset="multi_dsprites",
    batch_size=128,
    learning_rate=3e-4,
    num_slots=6,
    latent_size=16,
    lstm_size=128,
    **_square(64),
    **_PAPER,
)
_CLEVR6_PAPER = PublishedConfig(
    max_objects=6,
    batch_size=32,
    learning_rate=1e-3,
    num_slots=7,
    latent_size=64,
    decoder_filters=64,
    kernel_size=3,
    refiner_filters=64,
    refiner_convolutions=4,
    hidden_size=256,
    dense_layers=2,
    lstm_size=256,
    **_square(128),
    **_PAPER,
)

_PRESETS = {
    "tetrominoes": Preset(Kind.ADAPTED, _TETROMINOES),
    "shapes": Preset(Kind.PUBLISHED, _SHAPES),
    "tetrominoes_paper_small": Preset(Kind.PUBLISHED, _TETROMINOES_PAPER_SMALL),
    "flying_shapes_paper_small": Preset(Kind.PUBLISHED, _FLYING_SHAPES),
    "textured_mnist_paper_small": Preset(
        Kind.PUBLISHED, _SHAPES.replaced(dataset="textured_mnist2", latent_size=16, pixel_scale=0.2, steps=3000)
    ),
    "general": Preset(Kind.ADAPTED, AnchoredConfig(steps=6000, restarts=2, **_ANY_SCENE)),
    "moving_sprites": Preset(
        Kind.ADAPTED, _VIDEO.replaced(dataset="moving_sprites", train_examples=2000, test_examples=50)
    ),
    "published_general": Preset(
        Kind.PUBLISHED, _TETROMINOES_PAPER_SMALL.replaced(dataset="", test_examples=0, max_pixels=40 * 40)
    ),
    "video_general": Preset(Kind.ADAPTED, _VIDEO),
    "tetrominoes_paper": Preset(
        Kind.PUBLISHED,
        PublishedConfig(dataset="tetrominoes", batch_size=256, learning_rate=3e-4, **_square(35), **_PAPER),
    ),
    "multi_dsprites_paper": Preset(Kind.PUBLISHED, _MULTI_DSPRITES_PAPER),
    "clevr6_paper": Preset(Kind.PUBLISHED, _CLEVR6_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="iodine",
    summary="IODINE splits images into objects by refining each slot's latents over a few iterations.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands=analysis.FOR_SLOTS | {"follow": follow.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
