"""What the runner asks of a task: how examples are read, and how outputs are scored, written and drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from objectwise.data.example import Example, Source
from objectwise.models import Model


class Review(NamedTuple):
    """How a model does on a few examples. Nothing in it steers training."""

    scores: dict[str, float]
    picture: np.ndarray  # uint8 [H,W,3]
    warnings: list[str]
    trusted_from: int | None = None  # The step from which its warnings count, if that is before a quarter of the run.


class Task(Protocol):
    """Each `config` is of the `Config` subclass that the task names, such as `ImageConfig`."""

    input_keys: tuple[str, ...]  # All that training sees of an example.

    def open(self, path: Path, training: bool) -> Source:
        """Returns the user's examples at a path."""

    def adapt(self, config: Any, source: Source) -> Any:
        """Returns the configuration with whatever it leaves to the data filled in."""

    def input_shape(self, config: Any) -> tuple[int, ...]:
        """Returns the shape, without the batch, that the model is built for."""

    def model_inputs(self, example: Example, config: Any) -> Example:
        """Returns the `input_keys` of an example, in shapes that are the same for all examples."""

    def review(self, model: Model, examples: Sequence[Example], config: Any) -> Review:
        """Scores and draws examples during training."""

    def evaluate(self, model: Model, source: Source, config: Any) -> dict[str, Any]:
        """Returns the scores that `evaluate` prints, with the number of `examples`."""

    def predict(self, model: Model, path: Path, output: Path, config: Any, title: str) -> list[str]:
        """Writes the results for a path into `output`, and returns one message for each file that it could not do."""


@runtime_checkable
class CutsClips(Protocol):
    """A task whose examples depend on the configuration. The runner calls this in place of `Task.open`."""

    def open_clips(self, path: Path, training: bool, config: Any) -> Source: ...
