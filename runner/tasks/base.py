"""What the runner asks of a task: how examples are read, and how outputs are scored, written and drawn."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers.annotations import Sighting
from objectwise.data.readers.video import Video
from objectwise.runner.config import Config
from objectwise.runner.prompts import Prompt
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.reporting.results import Result

ModelT = TypeVar("ModelT")  # A family's base class, or a protocol that says what the task calls.
ConfigT = TypeVar("ConfigT", bound=Config)
Tag = TypeVar("Tag")


class Review(NamedTuple):
    """How a model does on a few examples. Nothing in it steers training."""

    scores: dict[str, float]
    picture: np.ndarray  # uint8 [H,W,3]
    warnings: list[str]
    trusted_from: int | None = None  # The step from which its warnings count, if that is before a quarter of the run.


class Inputs(abc.ABC, Generic[ConfigT]):
    """The reading half of a task, which tasks on one kind of data share. A subclass owes `input_keys` too."""

    input_keys: tuple[str, ...]  # All that training sees of an example.
    computed_keys: tuple[str, ...] = ()  # Those of `model_inputs` whose last bits depend on the processor.
    learns_from_labels = False
    labels_are_optional = False  # Whether such a task can also learn from a user's data without them.
    noted_fields: tuple[str, ...] = ()  # Where `adapt` only notes names. The same data resumes under any names.

    @abc.abstractmethod
    def open(self, path: Path, training: bool, config: ConfigT) -> Source:
        """Returns the user's examples at a path, to train on or to score."""

    def adapt(self, config: ConfigT, source: Source) -> ConfigT:
        """Returns the configuration with whatever it leaves to the data filled in."""
        return config

    @abc.abstractmethod
    def input_shape(self, config: ConfigT) -> tuple[int, ...]:
        """Returns the shape, without the batch, that the model is built for."""

    @abc.abstractmethod
    def model_inputs(self, example: Example, config: ConfigT) -> Example:
        """Returns the `input_keys` of an example, in shapes that are the same for all examples."""

    def training_inputs(self, source: Source, config: ConfigT) -> Iterator[Example]:
        """Yields all that training sees of a source, and says how many of its examples have labels."""
        count, labelled = 0, 0
        for item in progress_bar(source(), desc="reading", unit=" examples", delay=2, leave=False):
            example = item.load()
            count += 1
            labelled += self.learns_from_labels and self.is_labelled(example, config)
            yield self.model_inputs(example, config)
        if self.learns_from_labels:
            logging.info("Read %d examples, %d of them with labels.", count, labelled)
        else:
            logging.info("Read %d examples, and no labels: this model learns without them.", count)

    def is_labelled(self, example: Example, config: ConfigT) -> bool:
        """Whether an example has the labels that the task `learns_from_labels` for."""
        return all(key in example for key in self.input_keys)


class Task(Inputs[ConfigT], Generic[ModelT, ConfigT]):
    """A subclass owes the abstract methods. It has no state, and is made anew for each command."""

    takes_boxes = False  # Whether `track` follows boxes that the user gives.
    takes_clips = False  # Whether `results` takes a video's `frames` as one example.

    @abc.abstractmethod
    def review(self, model: ModelT, examples: Sequence[Example], config: ConfigT) -> Review:
        """Scores and draws examples during training."""

    @abc.abstractmethod
    def evaluate(self, model: ModelT, source: Source, config: ConfigT) -> dict[str, Any]:
        """Returns the scores that `evaluate` prints, with the number of `examples`."""

    @abc.abstractmethod
    def predict(self, model: ModelT, path: Paths, output: Path, config: ConfigT, title: str) -> list[str]:
        """Writes the results through `reporting.outputs`, and returns a message for each file not done.

        `path` is a list only where the user repeated `--input`. `several_inputs` joins those.
        """

    def results(
        self, model: ModelT, tagged: Iterable[tuple[Tag, Example]], config: ConfigT
    ) -> Iterator[tuple[Tag, Result]]:
        """Yields each example's result in order, with its tag. `predict` and `objectwise.load` both call this."""
        raise UserError("This model does not take single inputs. If it is for video, call `model.track(video)`.")

    def prompted(self, prompt: Prompt, their_picture: np.ndarray | None = None) -> "Task":
        """Returns a task whose results answer a prompt. Its examples are in `their_picture`, or else in the input."""
        raise UserError("This model takes no points, boxes or examples in a picture. Load affinity_photos for those.")

    def for_video(self, one: Video) -> "Task":
        """Returns the task to `track` a file's frames with. It may read the file too, and hold results back a while."""
        return self

    def track(
        self, model: ModelT, frames: Iterable[np.ndarray], config: ConfigT, boxes: Sequence[Sighting] = ()
    ) -> Iterator[Result]:
        """Yields the result for each uint8 frame [H,W,C] as it comes. Only a task that `takes_boxes` is given any."""
        raise UserError("This model does not take video. Call `model(frame)` for each frame, or load one that does.")


def loaded(source: Source, unit: str = "examples") -> Iterator[Example]:
    """Yields the examples to score, with a progress bar."""
    return (item.load() for item in progress_bar(source(), desc="evaluating", unit=f" {unit}", delay=2))
