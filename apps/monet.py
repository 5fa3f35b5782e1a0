"""MONet: `objectwise monet`. `docs/models/monet.md` explains the presets."""

from typing import Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, cli

_OF_SEARCH = ("min_slots", "restarts", "slot_cost")  # MONet's inference has no random start to search over.


class PublishedConfig(ModelConfig, SegmentationConfig, model="objectwise.models:Monet", without=_OF_SEARCH):
    inference_fields = (*SegmentationConfig.inference_fields, "num_slots")


class AnchoredConfig(ModelConfig, SegmentationConfig, model="objectwise.models:AnchoredMonet", without=_OF_SEARCH):
    inference_fields = PublishedConfig.inference_fields


_LAPTOP = AnchoredConfig(
    channels=3,
    num_slots=6,
    steps=1200,
    validate_every=600,
    batch_size=8,
    learning_rate=2e-3,
    warmup_steps=100,
    clip_norm=5.0,
    validation_examples=128,
)
_MULTI_DSPRITES = _LAPTOP.replaced(
    dataset="multi_dsprites", train_split="train_but_withheld", train_examples=30_000, test_examples=500
)


def _paper(side: int, **settings: Any) -> PublishedConfig:
    return PublishedConfig(
        image_height=side,
        image_width=side,
        channels=3,
        steps=1_000_000,
        batch_size=64,
        optimizer="rmsprop",
        learning_rate=1e-4,
        decay="none",
        validate_every=5000,
        **settings,
    )


_BEADS_PAPER_SMALL = PublishedConfig(
    dataset="beads",
    num_slots=3,  # The slots share the black ground, so a spare one would take half of a bead.
    latent_size=2,
    background_scale=0.3,
    object_scale=0.3,
    kl_weight=0.2,
    mask_weight=2.0,
    filters=12,
    blocks=3,
    decoder_gain=4.0,
    steps=2500,
    candidates=4,
    trial_share=0.32,
    batch_size=16,
    optimizer="muon",
    learning_rate=3e-3,
    warmup_steps=200,
    clip_norm=5.0,
)

_PRESETS = {
    # These two are the defaults because a small published model has only learned beads.
    "multi_dsprites": Preset(Kind.OUR_OWN, _MULTI_DSPRITES, retired=True),
    "general": Preset(Kind.OUR_OWN, _LAPTOP, retired=True),
    "beads_paper_small": Preset(Kind.PUBLISHED, _BEADS_PAPER_SMALL),
    "multi_dsprites_paper": Preset(Kind.PUBLISHED, _paper(64, dataset="multi_dsprites_colored")),
    "objects_room_paper": Preset(Kind.PUBLISHED, _paper(64, num_slots=7)),
    "clevr6_paper": Preset(
        Kind.PUBLISHED, _paper(128, max_objects=6, num_slots=7, blocks=6, background_scale=0.06, object_scale=0.1)
    ),
}

APP = App.from_presets(
    _PRESETS,
    name="monet",
    summary="MONet masks one object after another, and a VAE describes each.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands=analysis.FOR_SLOTS,
)

if __name__ == "__main__":
    cli.main(APP)
