"""The settings that every app shares. A task's subclass adds its own, and `ModelConfig` those of a model."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.reading import Reading

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.models import Model

_READING = ("channel", "pixel_size", "invert", "black_level", "white_level", "first_box_frame", "box_classes")
MOST_CANDIDATES = 100
_Value = TypeVar("_Value", bool, int, float, str)


def setting(default: _Value, meaning: str) -> _Value:
    """Declares a field of a `Config`. `train --help` and the manual's reference show its meaning."""
    return dataclasses.field(default=default, metadata={"meaning": meaning})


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
    """A preset's settings. A stored run that lacks a field takes its default, so that must behave as before."""

    dataset: str = setting("", "The data set, which `--data` replaces.")
    train_split: str = setting("train", "The split of the data set to train on.")
    validation_split: str = setting("validation", "The split to log scores on during training.")
    test_split: str = setting("test", "The split that `evaluate` scores.")
    data_seed: int = setting(0, "Seeds generated data.")
    max_objects: int = setting(0, "Skip the TFRecords of `--data` that list more objects: 6 gives CLEVR6. 0 keeps all.")
    train_examples: int = setting(0, "Train on only the first so many examples. 0 is all.")
    use_labels: bool = setting(True, "Let training read the labels of `--data`. `--nolabels` turns that off.")
    validation_examples: int = setting(256, "The most examples in the validation set.")
    test_examples: int = setting(0, "Score only the first so many examples. 0 is all.")

    channel: str = setting(
        "", "The one channel of your images to use: a number from 1, `red`, `green` or `blue`. Empty or `all` uses all."
    )
    pixel_size: float = setting(0.0, "A pixel's side in micrometres, for measurements. 0 takes a TIFF file's own.")
    invert: bool = setting(False, "Swap dark and light in your images and video.")
    black_level: float = setting(0.0, "The value that becomes black in an image that is not of 8 bits.")
    white_level: float = setting(0.0, "The value that becomes white in such an image. 0 takes both from the data.")
    first_box_frame: str = setting(
        "",
        "The frame, from 1, of the first row in a file of boxes that has no frame numbers and fewer rows than its "
        "video has frames: `300`, or `David=300,Diving=1` for several videos.",
    )
    box_classes: str = setting(
        "", "The classes to keep from a file of boxes, such as `1,3` or `Car,Van`, or `all`. Empty lets its format say."
    )

    steps: int = setting(1000, "The number of training steps.")
    batch_size: int = setting(32, "The number of examples in a step, which are divided among the devices.")
    optimizer: str = setting("adam", "`adam`, `adagrad`, `muon`, `rmsprop` or `sgd`.")
    adam_steps: int = setting(0, "With `muon`: so many first steps are Adam's. Warm-up and decay then start again.")
    learning_rate: float = setting(1e-3, "The learning rate, before its warm-up and decay.")
    adam_beta_1: float = setting(0.9, "The decay of the gradient's running mean, in Adam and Muon.")
    adam_epsilon: float = setting(1e-7, "The ε that keeps Adam's steps finite.")
    rmsprop_epsilon: float = setting(1e-7, "The ε that keeps RMSProp's steps finite.")
    momentum: float = setting(0.0, "The momentum of RMSProp and SGD.")
    weight_decay: float = setting(0.0, "Each step shrinks the weights by this times the learning rate.")
    clip_norm: float = setting(0.0, "Clip the gradients to this global norm. 0 turns that off.")
    warmup_steps: int = setting(0, "The steps over which the learning rate rises from 0.")
    decay: str = setting(
        "cosine",
        "How the learning rate falls: `cosine`; `exponential`; `tripling`, to a tenth in eight stages that each take "
        "three times as long as the last (Burda et al., 2016); `thirds`, to a third after a fifth of the steps and "
        "again after half; or `none`.",
    )
    half_life: int = setting(100_000, "The steps in which an `exponential` decay halves the learning rate.")
    validate_every: int = setting(1000, "The steps between validations.")
    patience: int = setting(
        0, "Stop after so many validations without a lower loss, and keep the best weights. 0 turns that off."
    )
    candidates: int = setting(
        1, "Start from so many initial weights in turn, and go on with those whose held-out loss is the lowest."
    )
    trial_share: float = setting(0.2, "The share of the steps that each of several `candidates` gets.")

    # What `evaluate`, `export` and `predict` may change: settings that no weight depends on.
    inference_fields: ClassVar[tuple[str, ...]] = (
        *("dataset", "test_split", "test_examples", "data_seed", "max_objects"),
        *_READING,
    )
    signed_fields: ClassVar[tuple[str, ...]] = ()  # The numbers that may be negative.
    task_name: ClassVar[str] = ""  # Replaces the app's, where its presets are for several kinds of data.
    ignores_brightness: ClassVar[bool] = False  # See `Reading.own_range`.
    slow_to_score: ClassVar[bool] = False  # Whether `test_examples` limits the user's data too.

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, float) and not math.isfinite(value):
                raise UserError(f"--config.{field.name} must be finite, not {value}.")
            if isinstance(value, int | float) and value < 0 and field.name not in (*self.signed_fields, *_READING):
                raise UserError(f"--config.{field.name} must be 0 or more, not {value}.")
        for name in ("steps", "batch_size", "validation_examples", "half_life", "validate_every", "learning_rate"):
            if getattr(self, name) == 0:
                raise UserError(f"--config.{name} must be more than 0.")
        if not 1 <= self.candidates <= MOST_CANDIDATES:
            raise UserError(f"--config.candidates must be from 1 to {MOST_CANDIDATES}, not {self.candidates}.")
        self.check_shares("trial_share")
        for name in ("adam_beta_1", "momentum"):
            if getattr(self, name) >= 1:
                raise UserError(f"--config.{name} must be less than 1, not {getattr(self, name)}.")
        decays = ("cosine", "exponential", "tripling", "thirds", "none")
        for name, valid in (("optimizer", ("adam", "adagrad", "muon", "rmsprop", "sgd")), ("decay", decays)):
            if getattr(self, name) not in valid:
                raise unknown_name(f"--config.{name}", getattr(self, name), valid)
        if self.adam_steps and self.optimizer != "muon":
            raise UserError("--config.adam_steps come before Muon's. With another optimizer, set them to 0.")
        _ = self.reading  # It checks its own fields.

    @property
    def trial_steps(self) -> int:
        """The steps after which candidates are compared, or 0 if there is no choice to make."""
        return min(max(round(self.trial_share * self.steps), 1), self.steps - 1) if self.candidates > 1 else 0

    @property
    def reading(self) -> Reading:
        """What every reader of a user's files is given."""
        settings = {name: getattr(self, name) for name in _READING}
        return Reading(**settings, expects_dark_ground=self._expects_dark_ground(), own_range=self.ignores_brightness)

    def _expects_dark_ground(self) -> bool:
        """Whether the model looks for bright objects on black."""
        return False

    def check_shares(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) > 1:
                raise UserError(f"--config.{name} is a share, so it must be at most 1, not {getattr(self, name)}.")

    def make_model(self, **keras_arguments: Any) -> "Model":
        """Returns the model, which `ModelConfig` does for you. Import it here, so that `--help` needs no TensorFlow."""
        raise NotImplementedError

    def starts_from(self) -> str:
        """Returns the MODEL whose weights a new run takes, if any. `--init_from` replaces it by `started_from`."""
        return ""

    def started_from(self, model: str) -> Self:
        return self

    def can_start_from(self, other: "Config") -> bool:
        """Whether the weights of a model with other settings fit."""
        return True

    def stages(self) -> tuple[Stage, ...]:
        """Returns the stages in order. The last runs until `steps`, whatever it says."""
        return (Stage(self.steps, self.dataset, self.train_split),)

    def for_group(self, loss_name: str) -> "Config":
        """Returns the optimizer's settings for one of the model's `variable_groups`."""
        return self

    def replaced(self, **settings: Any) -> Self:
        return dataclasses.replace(self, **settings)

    def fields_beyond(self, *bases: type["Config"]) -> dict[str, Any]:
        """Returns the fields that a subclass added to `bases`, for a `make_model` that is written by hand."""
        inherited = {field.name for base in bases for field in dataclasses.fields(base)}
        return {name: value for name, value in dataclasses.asdict(self).items() if name not in inherited}
