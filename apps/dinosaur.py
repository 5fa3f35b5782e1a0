"""DINOSAUR: `objectwise dinosaur`. `docs/models/dinosaur.md` explains the presets."""

from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig


class DinosaurConfig(ModelConfig, PhotoConfig, model="objectwise.models:Dinosaur"):
    inference_fields = (*PhotoConfig.inference_fields, "iterations", "top_k", "attention_masks")


_GENERAL = DinosaurConfig(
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
)
_COCO_PAPER = DinosaurConfig(
    steps=500_000,
    batch_size=64,
    learning_rate=4e-4,
    warmup_steps=10_000,
    decay="exponential",
    half_life=100_000,
    clip_norm=1.0,
    validate_every=10_000,
    protocol="published",
)

_PRESETS = {
    "general": Preset(Kind.PUBLISHED, _GENERAL),
    "coco_paper": Preset(Kind.PUBLISHED, _COCO_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="dinosaur",
    summary="DINOSAUR trains Slot Attention on photographs, by reconstructing a pretrained network's features.",
    task_name="objectwise.runner.tasks.segmentation.photos.task:Photos",
)

if __name__ == "__main__":
    cli.main(APP)
