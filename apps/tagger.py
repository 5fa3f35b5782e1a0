"""Tagger and its baselines: `objectwise tagger`. `docs/models/tagger.md` explains the presets."""

import functools
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis, denoise
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, Stage, cli, setting
from objectwise.runner.tasks.segmentation.settings import ClassConfig

if TYPE_CHECKING:
    from objectwise.models import Model


_OF_CLASSES = ("num_classes",)  # `class_names` gives it.
_OF_HEAD = ("head", "head_widths", "class_weight")


class TaggerConfig(
    ModelConfig, SegmentationConfig, model="objectwise.models:Tagger", without=(*_OF_CLASSES, *_OF_HEAD)
):
    train_iterations: int = 3
    widths: str = "3000,2000,1000"

    inference_fields = (
        *SegmentationConfig.inference_fields,
        *("num_slots", "min_slots", "restarts", "slot_cost", "iterations"),
    )

    def _expects_dark_ground(self) -> bool:
        return self.start == "spots"


class NamingConfig(TaggerConfig, ClassConfig, model="objectwise.models:Tagger", without=_OF_CLASSES):
    unlabelled_share: float = setting(0.75, "The fraction of the training steps before the head joins.")

    task_name = "objectwise.runner.tasks.segmentation.classification:NamedSegmentation"

    def make_model(self, **keras_arguments: Any) -> "Model":
        return super().make_model(num_classes=len(self.names()), **keras_arguments)

    def stages(self) -> tuple[Stage, ...]:
        until = int(self.unlabelled_share * self.steps)
        unlabelled = Stage(until, self.dataset, self.train_split, lambda batch: {"image": batch["image"]})
        return unlabelled, self.labelled_stage(with_others=True)


class BaselineConfig(ModelConfig, ClassConfig, model="objectwise.models:Classifier", without=_OF_CLASSES):
    task_name = "objectwise.runner.tasks.segmentation.classification:Classification"

    def make_model(self, **keras_arguments: Any) -> "Model":
        return super().make_model(num_classes=len(self.names()), **keras_arguments)

    def stages(self) -> tuple[Stage, ...]:
        return (self.labelled_stage(with_others=self.network == "ladder"),)


_SCHEDULE: dict[str, Any] = {"batch_size": 32, "learning_rate": 4e-3, "warmup_steps": 100, "validate_every": 5000}
_BINARY: dict[str, Any] = {"channels": 1, "pixel_distribution": "bernoulli", "pixel_mean": 0.26}
_BRIGHT = TaggerConfig(
    mapping="windowed", start="spots", widths="128,64", steps=2000, restarts=8, iterations=6, **_BINARY, **_SCHEDULE
)
_TEXTURES: dict[str, Any] = _SCHEDULE | {
    "mapping": "texture",
    "start": "staggered",
    "widths": "64,256",
    "num_slots": 3,
    "train_iterations": 4,
    "steps": 3000,
}
_DIGITS: dict[str, Any] = {"dataset": "textured_mnist2", "class_names": "0,1,2,3,4,5,6,7,8,9"}
_NAMING = NamingConfig(head="mask", head_widths="128", unlabelled_share=0.4, **_TEXTURES, **_DIGITS)
_BASELINE: dict[str, Any] = _SCHEDULE | _DIGITS | {"steps": 10_000, "learning_rate": 2e-3}
_baseline = functools.partial(BaselineConfig, **_BASELINE)

_EPOCH = 500
_PAPER: dict[str, Any] = {"batch_size": 100, "adam_epsilon": 1e-8, "decay": "none", "normalization": "batch"}
_PAPER_SHAPES = TaggerConfig(
    dataset="small_shapes", num_slots=5, widths="2000,1000,500", learning_rate=4e-4, steps=60_000, **_BINARY, **_PAPER
)
_TEXTURED = NamingConfig(head="ladder", slow_scale=True, pixel_scale=1.55, steps=200 * _EPOCH, **_DIGITS, **_PAPER)
_NARROW_TEXTURED = _TEXTURED.replaced(
    dataset="textured_mnist1",
    widths="256,256",
    head_widths="128",
    smooth_units=102,
    pixel_scale=0.22,
    iterations=3,
    steps=14_000,
    batch_size=64,
    optimizer="muon",
    learning_rate=4e-3,
    warmup_steps=50,
    decay="cosine",
    unlabelled_share=0.4,
    class_weight=0.2,
)
_paper_baseline = functools.partial(BaselineConfig, steps=200 * _EPOCH, **_DIGITS, **_PAPER)
_SHAPES_PAPER_SMALL = _PAPER_SHAPES.replaced(
    normalization="layer",
    widths="512,192,64",
    iterations=12,
    steps=30_000,
    batch_size=64,
    optimizer="muon",
    learning_rate=6e-3,
    warmup_steps=50,
    decay="cosine",
)
_TEXTURED_MNIST_PAPER_SMALL = _NARROW_TEXTURED.replaced(
    dataset="textured_mnist2",
    widths="352,256",
    smooth_units=128,
    train_iterations=4,
    iterations=4,
    steps=24_000,
    class_weight=1.0,
)

_PRESETS = {
    "shapes": Preset(Kind.ADAPTED, _BRIGHT.replaced(dataset="small_shapes", train_examples=20_000, test_examples=2000)),
    "textured_mnist": Preset(Kind.OUR_OWN, _NAMING),
    "textured_mnist_1000": Preset(Kind.OUR_OWN, _NAMING.replaced(labels=1000)),
    "mlp": Preset(Kind.PUBLISHED, _baseline(widths="512,512")),
    "ladder": Preset(Kind.PUBLISHED, _baseline(network="ladder", widths="512,256,128", noise_level=0.2)),
    "convolutional": Preset(Kind.PUBLISHED, _baseline(network="convolutional", filters="32,64,64", widths="128")),
    "general": Preset(Kind.OUR_OWN, TaggerConfig(max_pixels=32 * 32, **_TEXTURES)),
    "bright_general": Preset(Kind.ADAPTED, _BRIGHT.replaced(max_pixels=32 * 32)),
    "shapes_paper_small": Preset(Kind.PUBLISHED, _SHAPES_PAPER_SMALL),
    "shapes_paper": Preset(Kind.PUBLISHED, _PAPER_SHAPES),
    "shapes_layer_norm_paper": Preset(Kind.PUBLISHED, _PAPER_SHAPES.replaced(normalization="layer")),
    "textured_mnist_paper": Preset(Kind.PUBLISHED, _TEXTURED),
    "textured_mnist1_paper_small": Preset(Kind.PUBLISHED, _NARROW_TEXTURED),
    "textured_mnist_paper_small": Preset(Kind.PUBLISHED, _TEXTURED_MNIST_PAPER_SMALL),
    "mlp_paper": Preset(Kind.PUBLISHED, _paper_baseline(widths="2000,2000,2000")),
    "ladder_paper": Preset(
        Kind.PUBLISHED, _paper_baseline(network="ladder", widths="3000,2000,1000,500,250", noise_level=0.2)
    ),
    "convolutional_paper": Preset(Kind.PUBLISHED, _paper_baseline(network="convolutional", widths="192")),
}

APP = App.from_presets(
    _PRESETS,
    name="tagger",
    summary="Tagger groups pixels by learning to denoise them, and names the groups from few labels.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands={"denoise": denoise.COMMAND} | {name: analysis.FOR_SLOTS[name] for name in ("probe", "inspect")},
)

if __name__ == "__main__":
    cli.main(APP)
