"""What the tasks on stills and on clips share: scoring and drawing a `CanvasModel`."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from absl import logging

from objectwise.data.example import Example, Source
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import drawing, tracks_output
from objectwise.runner.tasks.base import Review, Task, loaded
from objectwise.runner.tasks.counting.scores import Scores
from objectwise.runner.tasks.counting.settings import CanvasConfig
from objectwise.runner.tasks.density.task import batches
from objectwise.runner.tracing import run_traced

_ConfigT = TypeVar("_ConfigT", bound=CanvasConfig)
_SETTLED = 500  # Steps, after which a collapsed count is no longer a passing state.


class Explained(NamedTuple):
    example: Example
    pixels: np.ndarray  # At the model's size.
    outputs: Example


def tiles(pixels: np.ndarray, outputs: Example) -> dict[str, np.ndarray]:
    """Draws one image with the objects that were found in it, and its reconstruction."""
    there = np.flatnonzero(outputs.get("presence", ()))
    identities = outputs["identities"][there] if "identities" in outputs else there + 1
    found = tracks_output.Tracked(
        pixels, identities.tolist(), outputs.get("boxes", np.zeros((0, 4)))[there], 1.0 + 0 * there
    )
    drawn = tracks_output.drawn(found, 140)
    return {"image": drawn, "reconstruction": drawing.tile(outputs["reconstruction"], drawn.shape)}


class CanvasTask(Task[CanvasModel, _ConfigT]):
    """A subclass reads stills or clips, and draws them."""

    @abc.abstractmethod
    def fitted(self, example: Example, config: _ConfigT) -> np.ndarray:
        """Returns an example's pixels at the model's size."""

    def explain(self, model: CanvasModel, examples: Iterable[Example], config: _ConfigT) -> Iterator[Explained]:
        fitted = ((example, self.fitted(example, config)) for example in examples)
        for _, alike in itertools.groupby(fitted, lambda pair: pair[1].shape):
            for batch in batches(alike):
                outputs = self.run(model, np.stack([pixels for _, pixels in batch]))
                for index, pair in enumerate(batch):
                    yield Explained(*pair, {key: value[index] for key, value in outputs.items()})

    def run(self, model: CanvasModel, pixels: np.ndarray) -> Example:
        return run_traced(model, pixels)

    def true_boxes(self, result: Explained) -> np.ndarray | None:
        if "boxes" not in result.example:
            return None
        scales = np.divide(result.pixels.shape[-3:-1], result.example[self.input_keys[0]].shape[-3:-1])
        return result.example["boxes"][tuple(map(slice, result.pixels.shape[:-3]))] * np.tile(scales[::-1], 2)

    @abc.abstractmethod
    def columns(self, results: Sequence[Explained]) -> list[dict[str, np.ndarray]]:
        """Draws a few results for TensorBoard."""

    def _assess(
        self, model: CanvasModel, examples: Iterable[Example], config: _ConfigT, particles: int
    ) -> tuple[Scores, Review]:
        scores, shown, count = Scores(), list[Explained](), 0
        for count, result in enumerate(self.explain(model, examples, config), 1):
            if "presence" in result.outputs:
                scores.add_objects(result.pixels, result.outputs, self.true_boxes(result))
            shown += [result] * (count <= 8)
            # Clips of another length would be compiled for anew, and could not be averaged with the others.
            if particles and count <= config.likelihood_examples and result.pixels.shape == shown[0].pixels.shape:
                scores.add_likelihood(model, result.pixels, count, particles)
        warnings = scores.warnings(getattr(model, "num_objects", 0))
        return scores, Review(
            scores.result() | {"examples": count}, drawing.sheet(self.columns(shown)), warnings, _SETTLED
        )

    def scores(
        self, model: CanvasModel, examples: Iterable[Example], config: _ConfigT, particles: int
    ) -> dict[str, float]:
        """What `sweep` compares."""
        return self._assess(model, examples, config, particles)[1].scores

    def review(self, model: CanvasModel, examples: Sequence[Example], config: _ConfigT) -> Review:
        review = self._assess(model, examples, config, particles=0)[1]
        del review.scores["examples"]
        return review

    def evaluate(self, model: CanvasModel, source: Source, config: _ConfigT) -> dict[str, Any]:
        scores, review = self._assess(model, loaded(source), config, config.test_particles)
        for warning in review.warnings:
            logging.warning(warning)
        labelled = {"labelled_examples": scores.labelled} if scores.counts else {}
        return review.scores | labelled | {"particles": config.test_particles}
