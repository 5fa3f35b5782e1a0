"""Reconstruction Clustering: `objectwise rc`. `docs/models/rc.md` explains the presets."""

import math
from typing import Any

from objectwise.apps.commands import analysis
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, cli


class RcConfig(ModelConfig, SegmentationConfig, model="objectwise.models:ReconstructionClustering"):
    inference_fields = (
        *SegmentationConfig.inference_fields,
        *("num_slots", "min_slots", "restarts", "slot_cost", "iterations", "assignment"),
    )

    def _expects_dark_ground(self) -> bool:
        return True


def _on(dataset: str, **settings: Any) -> RcConfig:
    clusters = {"shapes": 3, "bars": 12, "corners": 5, "superposition": 2, "mnist_shape": 2, "three_digits": 3}
    scored: dict[str, Any] = {"validation_split": "pairs", "test_split": "pairs"} if dataset == "superposition" else {}
    shared = RcConfig(dataset=dataset, train_split="single_objects", test_examples=2000, channels=1, batch_size=100)
    return shared.replaced(num_slots=clusters[dataset] + 1, **scored | settings)


def _laptop(dataset: str, **settings: Any) -> RcConfig:
    shared = {"learning_rate": 3e-3, "activation": "relu", "validate_every": 2000, "restarts": 8, "iterations": 20}
    return _on(dataset, **shared | settings)


def _paper(
    dataset: str, examples: int, rate: float, hidden_size: int, activation: str, noise: float, **more: Any
) -> RcConfig:
    """Plain SGD for at most 500 epochs, until 10 in a row bring no lower validation loss."""
    epoch = math.ceil(0.9 * examples / 100)
    schedule = {"steps": 500 * epoch, "validate_every": epoch, "patience": 10, "validation_examples": 1000}
    network = {"hidden_size": hidden_size, "activation": activation, "paper_initialization": True, "iterations": 10}
    corruption = {"noise_rate": noise, "fresh_validation_noise": noise > 0}
    return _on(dataset, optimizer="sgd", learning_rate=rate, decay="none", **corruption, **schedule, **network, **more)


_WHOLE_SCENES: dict[str, Any] = {"train_split": "train", "assignment": "hard"}
_PLAIN_SGD: dict[str, Any] = {"optimizer": "sgd", "learning_rate": 0.011, "decay": "none", "paper_initialization": True}
_GENERAL = RcConfig(
    channels=1,
    max_pixels=48 * 48,
    steps=5000,
    batch_size=100,
    learning_rate=3e-3,
    hidden_size=250,
    activation="relu",
    noise_rate=0.8,
    assignment="hard",
)

_PRESETS = {
    "shapes": Preset(Kind.ADAPTED, _laptop("shapes", steps=5000, hidden_size=400, activation="tanh", noise_rate=0.2)),
    "bars": Preset(Kind.ADAPTED, _laptop("bars", steps=2000, hidden_size=100, noise_rate=0.1)),
    "corners": Preset(Kind.ADAPTED, _laptop("corners", steps=5000, hidden_size=200, noise_rate=0.02)),
    "superposition": Preset(Kind.ADAPTED, _laptop("superposition", steps=2000, hidden_size=100, noise_rate=0.1)),
    "mnist_shape": Preset(Kind.ADAPTED, _laptop("mnist_shape", steps=5000, hidden_size=250, noise_rate=0.6)),
    "three_digits": Preset(
        Kind.ADAPTED, _laptop("three_digits", steps=14_000, hidden_size=400, noise_rate=0.6, **_PLAIN_SGD)
    ),
    "shapes_multi": Preset(
        Kind.ADAPTED, _laptop("shapes", steps=5000, hidden_size=250, noise_rate=0.8, **_WHOLE_SCENES)
    ),
    "general": Preset(Kind.PUBLISHED, _GENERAL),
    # The best settings for training on single objects: Table 4.1 of Klaus Greff's thesis (2022).
    "shapes_paper": Preset(Kind.PUBLISHED, _paper("shapes", 10_000, 0.083147, 500, "tanh", 0.4)),
    "bars_paper": Preset(Kind.PUBLISHED, _paper("bars", 200, 0.768015, 100, "relu", 0.0)),
    "corners_paper": Preset(Kind.PUBLISHED, _paper("corners", 5_000, 0.00192, 100, "relu", 0.0)),
    "superposition_paper": Preset(Kind.PUBLISHED, _paper("superposition", 16, 0.366627, 100, "relu", 0.1)),
    "mnist_shape_paper": Preset(Kind.PUBLISHED, _paper("mnist_shape", 10_000, 0.031685, 250, "sigmoid", 0.6)),
    "three_digits_paper": Preset(Kind.PUBLISHED, _paper("three_digits", 60_000, 0.011362, 1000, "relu", 0.6)),
    # The best for training on whole scenes: Table 4.2 of Greff's thesis.
    "shapes_multi_paper": Preset(
        Kind.PUBLISHED, _paper("shapes", 60_000, 0.049402, 100, "sigmoid", 0.9, **_WHOLE_SCENES)
    ),
    "bars_multi_paper": Preset(Kind.PUBLISHED, _paper("bars", 60_000, 0.012192, 100, "sigmoid", 0.8, **_WHOLE_SCENES)),
    "corners_multi_paper": Preset(
        Kind.PUBLISHED, _paper("corners", 60_000, 0.026035, 100, "relu", 0.7, **_WHOLE_SCENES)
    ),
    "mnist_shape_multi_paper": Preset(
        Kind.PUBLISHED, _paper("mnist_shape", 60_000, 0.0332, 1000, "relu", 0.6, **_WHOLE_SCENES)
    ),
    "three_digits_multi_paper": Preset(
        Kind.PUBLISHED, _paper("three_digits", 60_000, 0.001786, 250, "sigmoid", 0.9, **_WHOLE_SCENES)
    ),
}

APP = App.from_presets(
    _PRESETS,
    name="rc",
    summary="Reconstruction Clustering groups the pixels of binary images with a denoising autoencoder.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands=analysis.FOR_SLOTS,
)

if __name__ == "__main__":
    cli.main(APP)
