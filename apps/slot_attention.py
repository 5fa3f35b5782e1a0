"""Slot Attention: `objectwise slot_attention`. `docs/models/slot_attention.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, cli


class AnchoredConfig(ModelConfig, SegmentationConfig, model="objectwise.models:AnchoredSlotAutoencoder"):
    inference_fields = (
        *SegmentationConfig.inference_fields,
        *("num_slots", "min_slots", "restarts", "slot_cost", "iterations"),
    )


class PublishedConfig(
    ModelConfig, SegmentationConfig, model="objectwise.models:SlotAutoencoder", without=("min_slots", "slot_cost")
):
    inference_fields = (*SegmentationConfig.inference_fields, "num_slots", "restarts", "iterations")


def _laptop(**settings: Any) -> AnchoredConfig:
    return AnchoredConfig(
        channels=3,
        batch_size=16,
        learning_rate=2e-3,
        warmup_steps=400,
        clip_norm=0.1,
        # Late in a run, the background can take over a colour for good. Patience keeps the weights from before.
        validate_every=1000,
        patience=3,
        **settings,
    )


# For scenes whose number of objects, and whose background, vary.
_ANY_SCENE = _laptop(
    num_slots=6, min_slots=2, restarts=2, slot_cost=40.0, scored_pixels=384, object_size=20.0, stride=3
).replaced(
    steps=3000,
    batch_size=8,
    warmup_steps=200,
    validation_examples=64,
    fit_background=True,
    split_penalty=0.2,
    penalty_warmup=1000,
)


def _paper(side: int, **settings: Any) -> PublishedConfig:
    return PublishedConfig(
        image_height=side,
        image_width=side,
        channels=3,
        steps=500_000,
        batch_size=64,
        learning_rate=4e-4,
        adam_epsilon=1e-8,
        warmup_steps=10_000,
        decay="exponential",
        half_life=100_000,
        validate_every=5000,
        **settings,
    )


_TETROMINOES = _laptop(
    dataset="tetrominoes",
    test_examples=2000,
    steps=6000,
    iterations=5,
    encoder_convolutions=3,
    split_penalty=0.1,
    min_slots=4,
    restarts=4,
    slot_cost=20.0,
)
_BEADS_PAPER_SMALL = PublishedConfig(
    dataset="beads",
    # A weak decoder cannot draw several beads from one slot.
    slot_size=8,
    decoder_convolutions=1,
    filters=16,
    clustering_start=True,
    steps=5000,
    candidates=4,
    batch_size=16,
    optimizer="muon",
    learning_rate=2e-3,
    warmup_steps=200,
    clip_norm=1.0,
)
_TETROMINOES_PAPER_SMALL = _BEADS_PAPER_SMALL.replaced(
    dataset="tetrominoes",
    test_examples=2000,
    slot_size=32,
    filters=24,
    decoder_convolutions=2,
    clustering_start=False,
    steps=6000,
    candidates=1,
)

_PRESETS = {
    "tetrominoes": Preset(Kind.ADAPTED, _TETROMINOES),
    "multi_dsprites": Preset(
        Kind.ADAPTED,
        _ANY_SCENE.replaced(
            dataset="multi_dsprites", train_split="train_but_withheld", train_examples=30_000, test_examples=500
        ),
    ),
    "general": Preset(
        Kind.ADAPTED,
        _ANY_SCENE.replaced(num_colors=2, patterns=True, pixel_scale=0.3, background_scale=0.07, slot_cost=120.0),
    ),
    "beads_paper_small": Preset(Kind.PUBLISHED, _BEADS_PAPER_SMALL),
    "tetrominoes_paper_small": Preset(Kind.PUBLISHED, _TETROMINOES_PAPER_SMALL),
    "published_general": Preset(
        Kind.PUBLISHED,
        _TETROMINOES_PAPER_SMALL.replaced(dataset="", test_examples=0, num_slots=6, max_pixels=40 * 40, candidates=3),
    ),
    "tetrominoes_paper": Preset(Kind.PUBLISHED, _paper(35, dataset="tetrominoes", num_slots=4)),
    "multi_dsprites_paper": Preset(Kind.PUBLISHED, _paper(64, dataset="multi_dsprites", num_slots=6)),
    "clevr6_paper": Preset(
        Kind.PUBLISHED, _paper(128, max_objects=6, num_slots=7, filters=64, decoder_convolutions=1, decoder_doublings=4)
    ),
}

APP = App.from_presets(
    _PRESETS,
    name="slot_attention",
    summary="Slot Attention splits colour images into slots that compete for their features.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands=analysis.FOR_SLOTS,
)

if __name__ == "__main__":
    cli.main(APP)
