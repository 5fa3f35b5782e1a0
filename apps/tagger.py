"""Tagger and its baselines: `objectwise tagger`. `docs/models/tagger.md` explains the presets."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis, denoise
from objectwise.runner import App, ImageConfig, Kind, Stage, cli
from objectwise.runner.tasks.segmentation.settings import ClassConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class TaggerConfig(ImageConfig):
    """Adds the arguments of `models.Tagger`."""

    num_slots: int = 4
    min_slots: int = 0
    restarts: int = 1
    slot_cost: float = 0.0
    iterations: int = 5
    train_iterations: int = 3
    mapping: str = "ladder"
    widths: str = "3000,2000,1000"
    normalization: str = "layer"
    window: int = 16
    start: str = "random"
    pixel_distribution: str = "gaussian"
    pixel_mean: float = 0.5
    pixel_scale: float = 0.3
    noise_level: float = 0.2
    slow_scale: bool = dataclasses.field(default=False, kw_only=True)
    smooth_units: int = dataclasses.field(default=0, kw_only=True)

    inference_fields = (*ImageConfig.inference_fields, "num_slots", "min_slots", "restarts", "slot_cost", "iterations")

    def _expects_dark_ground(self) -> bool:
        return self.start == "spots"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Tagger

        return Tagger(**self.fields_beyond(ImageConfig), **keras_arguments)


@dataclasses.dataclass(frozen=True)
class NamingConfig(TaggerConfig, ClassConfig):
    """Adds the head, which joins after the first `unlabelled_share` of the steps."""

    head: str = "code"
    head_widths: str = "500,250"
    class_weight: float = 0.1
    unlabelled_share: float = 0.75

    task_name = "objectwise.runner.tasks.segmentation.classification:NamedSegmentation"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Tagger

        arguments = self.fields_beyond(ClassConfig)
        del arguments["unlabelled_share"]
        return Tagger(**arguments, num_classes=len(self.names()), **keras_arguments)

    def stages(self) -> tuple[Stage, ...]:
        until = int(self.unlabelled_share * self.steps)
        unlabelled = Stage(until, self.dataset, self.train_split, lambda batch: {"image": batch["image"]})
        return unlabelled, self.labelled_stage(with_others=True)


@dataclasses.dataclass(frozen=True)
class BaselineConfig(ClassConfig):
    """Adds the arguments of `models.Classifier`."""

    network: str = "mlp"
    widths: str = "1000,1000"
    filters: str = "96,96,96,192,192,192,192,192"
    normalization: str = "layer"
    noise_level: float = 0.0
    denoising_weight: float = 10.0

    task_name = "objectwise.runner.tasks.segmentation.classification:Classification"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Classifier

        return Classifier(len(self.names()), **self.fields_beyond(ClassConfig), **keras_arguments)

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
_FORMER_TEXTURED = NamingConfig(steps=200 * _EPOCH, pixel_scale=1.55, **_DIGITS, **_PAPER)
_TEXTURED = _FORMER_TEXTURED.replaced(head="ladder", slow_scale=True)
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

PRESETS = {
    "shapes": dataclasses.replace(_BRIGHT, dataset="small_shapes", train_examples=20_000, test_examples=2000),
    "textured_mnist": _NAMING,
    "textured_mnist_1000": dataclasses.replace(_NAMING, labels=1000),
    "mlp": _baseline(widths="512,512"),
    "ladder": _baseline(network="ladder", widths="512,256,128", noise_level=0.2),
    "convolutional": _baseline(network="convolutional", filters="32,64,64", widths="128"),
    "general": TaggerConfig(max_pixels=32 * 32, **_TEXTURES),
    "bright_general": dataclasses.replace(_BRIGHT, max_pixels=32 * 32),
    "shapes_paper_small": dataclasses.replace(
        _PAPER_SHAPES,
        normalization="layer",
        widths="320,96,32",
        iterations=12,
        steps=14_000,
        batch_size=64,
        optimizer="muon",
        learning_rate=6e-3,
        warmup_steps=50,
        decay="cosine",
    ),
    "shapes_paper": _PAPER_SHAPES,
    "shapes_layer_norm_paper": dataclasses.replace(_PAPER_SHAPES, normalization="layer"),
    "textured_mnist_paper": _TEXTURED,
    "textured_mnist1_paper_small": _NARROW_TEXTURED,
    "textured_mnist_paper_small": _NARROW_TEXTURED.replaced(
        dataset="textured_mnist2",
        widths="352,256",
        smooth_units=128,
        train_iterations=4,
        iterations=4,
        steps=24_000,
        class_weight=1.0,
    ),
    "mlp_paper": _paper_baseline(widths="2000,2000,2000"),
    "ladder_paper": _paper_baseline(network="ladder", widths="3000,2000,1000,500,250", noise_level=0.2),
    "convolutional_paper": _paper_baseline(network="convolutional", widths="192"),
}

APP = App(
    name="tagger",
    summary="Tagger groups pixels by learning to denoise them, and names the groups from few labels.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    presets=PRESETS,
    former_presets={"textured_mnist_paper": [_FORMER_TEXTURED]},
    kinds={
        Kind.PUBLISHED: (
            "mlp",
            "ladder",
            "convolutional",
            "shapes_paper_small",
            "shapes_paper",
            "shapes_layer_norm_paper",
            "textured_mnist_paper",
            "textured_mnist1_paper_small",
            "textured_mnist_paper_small",
            "mlp_paper",
            "ladder_paper",
            "convolutional_paper",
        ),
        Kind.ADAPTED: ("shapes", "bright_general"),
        Kind.OUR_OWN: ("textured_mnist", "textured_mnist_1000", "general"),
    },
    commands={"denoise": denoise.COMMAND} | {name: analysis.FOR_SLOTS[name] for name in ("probe", "inspect")},
)

if __name__ == "__main__":
    cli.main(APP)
