"""Slot Attention: `objectwise slot_attention`. `docs/models/slot_attention.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, ImageConfig, Kind, cli

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class AnchoredConfig(ImageConfig):
    """Adds the arguments of `models.AnchoredSlotAutoencoder`."""

    num_slots: int = 4
    min_slots: int = 0
    restarts: int = 1
    slot_cost: float = 0.0
    iterations: int = 4
    slot_size: int = 32
    filters: int = 32
    encoder_convolutions: int = 2
    hidden_size: int = 64
    object_size: float = 17.0
    num_colors: int = 1
    pixel_scale: float = 0.2
    scored_pixels: int = 192
    split_penalty: float = 0.0
    stride: int = 2
    patterns: bool = False
    penalty_warmup: int = 0
    fit_background: bool = False
    background_scale: float = 0.0

    inference_fields = (*ImageConfig.inference_fields, "num_slots", "min_slots", "restarts", "slot_cost", "iterations")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import AnchoredSlotAutoencoder

        return AnchoredSlotAutoencoder(**self.fields_beyond(ImageConfig), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class PublishedConfig(ImageConfig):
    """Adds the arguments of `models.SlotAutoencoder`."""

    num_slots: int = 4
    restarts: int = 1
    iterations: int = 3
    slot_size: int = 64
    filters: int = 32
    decoder_convolutions: int = 3
    decoder_doublings: int = 0

    inference_fields = (*ImageConfig.inference_fields, "num_slots", "restarts", "iterations")

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import SlotAutoencoder

        return SlotAutoencoder(**self.fields_beyond(ImageConfig), **keras_arguments)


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
_ANY_SCENE = dataclasses.replace(
    _laptop(num_slots=6, min_slots=2, restarts=2, slot_cost=40.0, scored_pixels=384, object_size=20.0, stride=3),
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


PRESETS = {
    "tetrominoes": _laptop(
        dataset="tetrominoes",
        test_examples=2000,
        steps=6000,
        iterations=5,
        encoder_convolutions=3,
        split_penalty=0.1,
        min_slots=4,
        restarts=4,
        slot_cost=20.0,
    ),
    "multi_dsprites": dataclasses.replace(
        _ANY_SCENE, dataset="multi_dsprites", train_split="train_but_withheld", train_examples=30_000, test_examples=500
    ),
    "general": dataclasses.replace(
        _ANY_SCENE, num_colors=2, patterns=True, pixel_scale=0.3, background_scale=0.07, slot_cost=120.0
    ),
    "beads_paper_small": PublishedConfig(
        dataset="beads",
        # A weak decoder cannot draw several beads from one slot.
        slot_size=8,
        decoder_convolutions=1,
        filters=16,
        steps=5000,
        batch_size=16,
        optimizer="muon",
        learning_rate=2e-3,
        warmup_steps=200,
        clip_norm=1.0,
    ),
    "tetrominoes_paper": _paper(35, dataset="tetrominoes", num_slots=4),
    "multi_dsprites_paper": _paper(64, dataset="multi_dsprites", num_slots=6),
    "clevr6_paper": _paper(128, max_objects=6, num_slots=7, filters=64, decoder_convolutions=1, decoder_doublings=4),
}

_FORMER_GENERAL = _laptop(
    steps=6000, num_slots=6, scored_pixels=384, split_penalty=0.3, min_slots=2, restarts=2, slot_cost=10.0
)

APP = App(
    name="slot_attention",
    summary="Slot Attention splits colour images into slots that compete for their features.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("beads_paper_small", "tetrominoes_paper", "multi_dsprites_paper", "clevr6_paper"),
        Kind.ADAPTED: ("tetrominoes", "multi_dsprites", "general"),
    },
    commands=analysis.FOR_SLOTS,
    former_presets={"general": [_FORMER_GENERAL]},
)

if __name__ == "__main__":
    cli.main(APP)
