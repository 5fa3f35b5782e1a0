"""The settings that every app shares. An app's subclass adds those of its model."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from objectwise.data.errors import UserError, unknown_name

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.models import Model


class Stage(NamedTuple):
    """A stretch of training with data of its own.

    Attributes:
        until: the step at which it ends.
        dataset, split: its generated data, which `--data` replaces.
        transform: changes each batch of arrays, for instance by cutting sequences shorter.
        arrange: changes the stream of the model's inputs before training, for instance by repeating some.
    """

    until: int
    dataset: str
    split: str
    transform: "Callable[[Example], Example] | None" = None
    arrange: "Callable[[Iterator[Example]], Iterator[Example]] | None" = None


@dataclasses.dataclass(frozen=True)
class Config:
    """`docs/commands.md` explains the fields. A new one needs a default that keeps stored runs as they were."""

    dataset: str = ""
    train_split: str = "train"
    validation_split: str = "validation"
    test_split: str = "test"
    data_seed: int = 0
    max_objects: int = 0
    train_examples: int = 0
    validation_examples: int = 256
    test_examples: int = 0

    steps: int = 1000
    batch_size: int = 32
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    adam_epsilon: float = 1e-7
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    warmup_steps: int = 0
    decay: str = "cosine"
    half_life: int = 100_000
    validate_every: int = 1000
    patience: int = 0
    # Later fields are keywords only, so that those of subclasses keep their positions.
    adam_beta_1: float = dataclasses.field(default=0.9, kw_only=True)
    momentum: float = dataclasses.field(default=0.0, kw_only=True)

    # What `evaluate`, `export` and `predict` may change: settings that no weight depends on.
    inference_fields: ClassVar[tuple[str, ...]] = ("dataset", "test_split", "test_examples", "data_seed", "max_objects")
    signed_fields: ClassVar[tuple[str, ...]] = ()  # The numbers that may be negative.
    task_name: ClassVar[str] = ""  # Replaces the app's, where its presets are for several kinds of data.
    slow_to_score: ClassVar[bool] = False  # Whether `test_examples` limits the user's data too.

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, float) and not math.isfinite(value):
                raise UserError(f"--config.{field.name} must be finite, not {value}.")
            if isinstance(value, int | float) and value < 0 and field.name not in self.signed_fields:
                raise UserError(f"--config.{field.name} must be 0 or more, not {value}.")
        for name in ("steps", "batch_size", "validation_examples", "half_life", "validate_every", "learning_rate"):
            if getattr(self, name) == 0:
                raise UserError(f"--config.{name} must be more than 0.")
        for name in ("adam_beta_1", "momentum"):
            if getattr(self, name) >= 1:
                raise UserError(f"--config.{name} must be less than 1, not {getattr(self, name)}.")
        decays = ("cosine", "exponential", "tripling", "thirds", "none")
        for name, valid in (("optimizer", ("adam", "adagrad", "rmsprop", "sgd")), ("decay", decays)):
            if getattr(self, name) not in valid:
                raise unknown_name(f"--config.{name}", getattr(self, name), valid)

    def check_shares(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) > 1:
                raise UserError(f"--config.{name} is a share, so it must be at most 1, not {getattr(self, name)}.")

    def make_model(self, **keras_arguments: Any) -> "Model":
        """Returns the model. Import it here, so that listing the presets needs no TensorFlow."""
        raise NotImplementedError

    def stages(self) -> tuple[Stage, ...]:
        """Returns the stages in order. The last runs until `steps`, whatever it says."""
        return (Stage(self.steps, self.dataset, self.train_split),)

    def for_group(self, loss_name: str) -> "Config":
        """Returns the optimizer's settings for one of the model's `variable_groups`."""
        return self

    def fields_beyond(self, *bases: type["Config"]) -> dict[str, Any]:
        """Returns the fields that a subclass added to `bases`: usually the arguments of its model."""
        inherited = {field.name for base in bases for field in dataclasses.fields(base)}
        return {name: value for name, value in dataclasses.asdict(self).items() if name not in inherited}


@dataclasses.dataclass(frozen=True)
class ImageConfig(Config):
    """Adds the size that images are resized to. What is 0 is taken from the data, within `max_pixels`."""

    image_height: int = 0
    image_width: int = 0
    channels: int = 0
    max_pixels: int = 64 * 96

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels not in (0, 1, 3):
            raise UserError(f"--config.channels must be 1 (grey) or 3 (colour), not {self.channels}.")
        if not self.max_pixels:
            raise UserError("--config.max_pixels must be more than 0.")


@dataclasses.dataclass(frozen=True)
class ClassConfig(ImageConfig):
    """Adds the names of the classes, with commas between them, and how many `labels` training may use: 0 is all."""

    class_names: str = ""
    labels: int = 0

    def names(self) -> list[str]:
        return self.class_names.split(",")

    def labelled_stage(self, with_others: bool) -> Stage:
        """Returns a last stage on the labelled examples, and `with_others` on as many unlabelled ones."""
        from objectwise.data import classes

        arrange = functools.partial(classes.few_labels, count=self.labels, with_others=with_others)
        return Stage(self.steps, self.dataset, self.train_split, arrange=arrange)


@dataclasses.dataclass(frozen=True)
class VideoConfig(ImageConfig):
    """Adds the lengths of the clips that video is cut into, to train on and to score."""

    train_frames: int = 4
    test_frames: int = 10

    inference_fields = (*ImageConfig.inference_fields, "test_frames")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("train_frames", "test_frames"):
            if not getattr(self, name):
                raise UserError(f"--config.{name} must be more than 0.")


@dataclasses.dataclass(frozen=True)
class Curriculum(Config):
    """Clips start with `first_frames`, unless that is 0, and gain `more_frames` after every `stage_steps`."""

    train_frames: int = 12
    first_frames: int = 0
    more_frames: int = 1
    stage_steps: int = 1000

    def stages(self) -> tuple[Stage, ...]:
        def cut(length: int) -> "Callable[[Example], Example]":
            return lambda batch: {key: array[:, :length] for key, array in batch.items()}

        lengths = range(self.first_frames or self.train_frames, self.train_frames, max(self.more_frames, 1))
        shorter = (
            Stage(n * self.stage_steps, self.dataset, self.train_split, cut(x)) for n, x in enumerate(lengths, 1)
        )
        return (*shorter, *super().stages())


@dataclasses.dataclass(frozen=True)
class TrackingConfig(Curriculum):
    """Adds how annotated video is cut into clips. `docs/tracking.md` explains the fields."""

    num_objects: int = 1
    crop_size: int = 96
    clips: int = 4000
    generated_share: float = 0.0
    train_share: float = 1.0
    held_out: str = ""
    trained_on: str = ""
    test_frames: int = 30
    test_from: float = -1.0
    test_until: float = 1.0

    inference_fields = (*Config.inference_fields, "test_frames", "test_from", "test_until")
    signed_fields = ("test_from",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, lowest in {"train_frames": 2, "test_frames": 2, "num_objects": 1, "crop_size": 8, "clips": 1}.items():
            if getattr(self, name) < lowest:
                raise UserError(f"--config.{name} must be at least {lowest}.")
        self.check_shares("generated_share", "train_share", "test_from", "test_until")


@dataclasses.dataclass(frozen=True)
class DensityConfig(Config):
    """Adds how many particles estimate a log-likelihood. A subclass has `estimator` and `particles`, for training."""

    test_particles: int = 5000

    inference_fields = (*Config.inference_fields, "test_particles", "served_particles")
    slow_to_score = True
    # What `sweep` compares unless it is told. With no particle counts, it takes the preset's.
    swept_estimators: ClassVar[tuple[str, ...]] = ()
    swept_particles: ClassVar[tuple[int, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.test_particles:
            raise UserError("--config.test_particles must be more than 0.")


@dataclasses.dataclass(frozen=True)
class CanvasConfig(ImageConfig, DensityConfig):
    """Adds the arguments of a `CanvasModel`, and how many of the scored examples get a likelihood."""

    particles: int = 4
    pixel_distribution: str = "gaussian"
    pixel_scale: float = 0.3
    test_particles: int = 100
    likelihood_examples: int = 100

    inference_fields = (*ImageConfig.inference_fields, "test_particles", "likelihood_examples")
    slow_to_score = False

    def model_arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("particles", "pixel_distribution", "pixel_scale")}
        return own | self.fields_beyond(ClipConfig)


@dataclasses.dataclass(frozen=True)
class ClipConfig(CanvasConfig, Curriculum, VideoConfig):
    """Adds which part of a user's video is used. With a `frame_width`, it is cut into crops of what moves."""

    frame_width: int = 0
    clips: int = 8000
    train_share: float = 1.0
    test_from: float = 0.0
    test_until: float = 1.0

    inference_fields = (*CanvasConfig.inference_fields, "test_frames", "frame_width", "test_from", "test_until")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shares("train_share", "test_from", "test_until")
        if self.frame_width and not (self.image_height and self.image_width and self.channels == 1):
            raise UserError("--config.frame_width needs image_height and image_width for the crops, and channels=1.")
