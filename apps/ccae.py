"""The constellation autoencoder: `objectwise ccae`. `docs/models/ccae.md` explains the presets."""

from typing import Any

from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.capsules.settings import PointConfig


class CcaeConfig(ModelConfig, PointConfig, model="objectwise.models:Ccae"):
    pass


def paper_settings(batch_size: int) -> dict[str, Any]:
    """What both capsule models share. Where the authors' code and their paper differ, it follows the code."""
    return {
        "bottleneck_size": 32,
        "absence_penalty": 1e32,
        "plain_pooling": True,
        "running_usage": False,
        "steps": 300_000,
        "batch_size": batch_size,
        "optimizer": "rmsprop",
        "momentum": 0.9,
        "rmsprop_epsilon": 0.01 / batch_size**2,
        "warmup_steps": 1000,
        "decay": "none",
    }


_GENERAL = CcaeConfig(
    guided=True,
    heads=2,
    depth=1,
    deformations=False,
    min_scale=0.02,
    steps=2000,
    learning_rate=2e-3,
    warmup_steps=50,
    clip_norm=20.0,
)
_DATA: dict[str, Any] = {"dataset": "constellations", "max_points": 11}
_GUIDED = _GENERAL.replaced(train_examples=50_000, **_DATA)
_UNGUIDED = _GUIDED.replaced(guided=False, depth=3, steps=10_000)
# It has no prior sparsity: in the authors' code, those losses see only rounded presences, and so have no gradient.
_PAPER = CcaeConfig(
    train_split="train_fresh",
    point_range=1.0,
    set_size=128,
    heads=4,
    depth=4,
    hidden_size=128,
    winner_weight=10.0,
    sum_winner_losses=True,
    offset_range=0.45,
    pose_gain=1.0,
    learning_rate=1e-4,
    **_DATA,
    **paper_settings(batch_size=32),
)
_PAPER_SMALL = CcaeConfig(
    train_examples=100_000,
    point_range=1.0,
    set_size=48,
    heads=2,
    deformation_weight=3000.0,  # At the paper's 10, the deformations copy the points before any shape is learned.
    winner_weight=10.0,
    sum_winner_losses=True,
    # Otherwise the likeliest model gives each point of a lone triangle a sharp vote from another capsule.
    min_scale=0.025,
    posterior_within=1.5,
    posterior_between=8.0,
    offset_range=0.25,
    pose_gain=0.2,
    point_gain=10.0,
    running_usage=False,
    steps=20_000,
    candidates=8,
    trial_share=0.15,
    batch_size=64,
    optimizer="muon",
    learning_rate=3e-3,
    weight_decay=0.05,
    warmup_steps=100,
    clip_norm=20.0,
    validate_every=2500,
    validation_examples=1000,
    **_DATA,
)

_PRESETS = {
    "constellations": Preset(Kind.OUR_OWN, _GUIDED),
    "constellations_unguided": Preset(Kind.ADAPTED, _UNGUIDED),
    "constellations_baseline": Preset(Kind.PUBLISHED, _UNGUIDED.replaced(decoder_kind="direct")),
    "general": Preset(Kind.OUR_OWN, _GENERAL),
    "constellations_paper_small": Preset(Kind.PUBLISHED, _PAPER_SMALL),
    "constellations_paper": Preset(Kind.PUBLISHED, _PAPER),
    "constellations_baseline_paper": Preset(Kind.PUBLISHED, _PAPER.replaced(decoder_kind="direct")),
}

APP = App.from_presets(
    _PRESETS,
    name="ccae",
    summary="The constellation autoencoder groups points into the shapes that recur among them.",
    task_name="objectwise.runner.tasks.capsules.constellations:Constellations",
)

if __name__ == "__main__":
    cli.main(APP)
