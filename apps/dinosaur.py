"""DINOSAUR: `objectwise dinosaur`. `docs/models/dinosaur.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.runner import App, Kind, cli
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class DinosaurConfig(PhotoConfig):
    """Adds the arguments of `models.Dinosaur`."""

    slot_size: int = 256
    iterations: int = 3
    encoder_size: int = 768
    hidden_size: int = 2048
    top_k: int = 0
    scored_patches: int = 0
    smooth_places: bool = False
    attention_masks: bool = False

    inference_fields = (*PhotoConfig.inference_fields, "iterations", "top_k", "attention_masks")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Dinosaur

        return Dinosaur(**self.model_arguments(), **keras_arguments)


PRESETS = {
    "general": DinosaurConfig(
        slot_size=64,
        encoder_size=64,
        hidden_size=128,
        scored_patches=32,
        smooth_places=True,
        attention_masks=True,
        steps=36_000,
        batch_size=8,
        learning_rate=2e-3,
        warmup_steps=200,
        clip_norm=1.0,
        validation_examples=32,
        validate_every=5000,
    ),
    "coco_paper": DinosaurConfig(
        steps=500_000,
        batch_size=64,
        learning_rate=4e-4,
        warmup_steps=10_000,
        decay="exponential",
        half_life=100_000,
        clip_norm=1.0,
        validate_every=10_000,
        protocol="published",
    ),
}

APP = App(
    name="dinosaur",
    summary="DINOSAUR trains Slot Attention on photographs, by reconstructing a pretrained network's features.",
    task_name="objectwise.runner.tasks.segmentation.photos.task:Photos",
    presets=PRESETS,
    kinds={Kind.PUBLISHED: ("general", "coco_paper")},
)

if __name__ == "__main__":
    cli.main(APP)
