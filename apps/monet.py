"""MONet: `objectwise monet`. `docs/models/monet.md` explains the presets."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, ImageConfig, Kind, cli

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class ScopeConfig(ImageConfig):
    """Adds the arguments of `models.monet.ScopeModel`."""

    num_slots: int = 5
    latent_size: int = 16
    background_scale: float = 0.09
    object_scale: float = 0.11
    kl_weight: float = 0.5
    mask_weight: float = 0.5

    inference_fields = (*ImageConfig.inference_fields, "num_slots")


@dataclasses.dataclass(frozen=True)
class PublishedConfig(ScopeConfig):
    """Adds the arguments of `models.Monet`."""

    filters: int = 32
    blocks: int = 5

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Monet

        return Monet(**self.fields_beyond(ImageConfig), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class AnchoredConfig(ScopeConfig):
    """Adds the arguments of `models.AnchoredMonet`."""

    hidden_size: int = 48
    num_colors: int = 1
    object_size: float = 20.0
    scored_pixels: int = 512

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import AnchoredMonet

        return AnchoredMonet(**self.fields_beyond(ImageConfig), **keras_arguments)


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


PRESETS = {
    "multi_dsprites": dataclasses.replace(
        _LAPTOP, dataset="multi_dsprites", train_split="train_but_withheld", train_examples=30_000, test_examples=500
    ),
    "general": _LAPTOP,
    "beads_paper_small": PublishedConfig(
        dataset="beads",
        num_slots=4,
        latent_size=2,
        background_scale=0.25,
        object_scale=0.3,
        kl_weight=0.2,
        mask_weight=2.0,
        filters=12,
        blocks=3,
        steps=7000,
        batch_size=16,
        optimizer="muon",
        learning_rate=3e-3,
        warmup_steps=200,
        clip_norm=5.0,
    ),
    "multi_dsprites_paper": _paper(64, dataset="multi_dsprites_colored"),
    "objects_room_paper": _paper(64, num_slots=7),
    "clevr6_paper": _paper(128, max_objects=6, num_slots=7, blocks=6, background_scale=0.06, object_scale=0.1),
}

APP = App(
    name="monet",
    summary="MONet masks one object after another, and a VAE describes each.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    presets=PRESETS,
    kinds={
        Kind.PUBLISHED: ("beads_paper_small", "multi_dsprites_paper", "objects_room_paper", "clevr6_paper"),
        Kind.OUR_OWN: ("multi_dsprites", "general"),
    },
    commands=analysis.FOR_SLOTS,
)

if __name__ == "__main__":
    cli.main(APP)
