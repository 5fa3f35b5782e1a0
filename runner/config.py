"""The settings that every app shares. An app's subclass adds those of its model."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.reading import Reading

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.models import Model

_READING = ("invert", "black_level", "white_level", "first_box_frame", "box_classes")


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
    rmsprop_epsilon: float = dataclasses.field(default=1e-7, kw_only=True)
    invert: bool = dataclasses.field(default=False, kw_only=True)
    black_level: float = dataclasses.field(default=0.0, kw_only=True)
    white_level: float = dataclasses.field(default=0.0, kw_only=True)
    first_box_frame: str = dataclasses.field(default="", kw_only=True)
    box_classes: str = dataclasses.field(default="", kw_only=True)

    # What `evaluate`, `export` and `predict` may change: settings that no weight depends on.
    inference_fields: ClassVar[tuple[str, ...]] = (
        *("dataset", "test_split", "test_examples", "data_seed", "max_objects"),
        *_READING,
    )
    signed_fields: ClassVar[tuple[str, ...]] = ()  # The numbers that may be negative.
    task_name: ClassVar[str] = ""  # Replaces the app's, where its presets are for several kinds of data.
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
        for name in ("adam_beta_1", "momentum"):
            if getattr(self, name) >= 1:
                raise UserError(f"--config.{name} must be less than 1, not {getattr(self, name)}.")
        decays = ("cosine", "exponential", "tripling", "thirds", "none")
        for name, valid in (("optimizer", ("adam", "adagrad", "muon", "rmsprop", "sgd")), ("decay", decays)):
            if getattr(self, name) not in valid:
                raise unknown_name(f"--config.{name}", getattr(self, name), valid)
        _ = self.reading  # It checks its own fields.

    @property
    def reading(self) -> Reading:
        """What every reader of a user's files is given."""
        return Reading(**{x: getattr(self, x) for x in _READING}, expects_dark_ground=self._expects_dark_ground())

    def _expects_dark_ground(self) -> bool:
        """Whether the model looks for bright objects on black."""
        return False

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

    def replaced(self, **settings: Any) -> Self:
        return dataclasses.replace(self, **settings)

    def fields_beyond(self, *bases: type["Config"]) -> dict[str, Any]:
        """Returns the fields that a subclass added to `bases`: usually the arguments of its model."""
        inherited = {field.name for base in bases for field in dataclasses.fields(base)}
        return {name: value for name, value in dataclasses.asdict(self).items() if name not in inherited}
