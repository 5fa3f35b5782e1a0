"""Joins reading, scoring and drawing into the `Task` that the runner calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import logging

from objectwise.data.example import Example, Source
from objectwise.models import SegmentationModel
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.image_inputs import ImageInputs
from objectwise.runner.tasks.segmentation import pictures, predictions
from objectwise.runner.tasks.segmentation.collapse import CollapseCheck
from objectwise.runner.tasks.segmentation.inference import Segmented, segment
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores
from objectwise.runner.tasks.settings import ImageConfig


class Assessment(NamedTuple):
    scores: dict[str, float]
    counts: dict[str, int]
    tiles: list[dict[str, np.ndarray]]  # Of the first few images.
    warnings: list[str]

    def reported(self) -> dict[str, Any]:
        """Logs what the user should know, and returns what `evaluate` prints."""
        for warning in self.warnings:
            logging.warning(warning)
        if not self.counts["labelled_examples"]:
            logging.warning("No labels were found, so there is only a log_likelihood. Put label PNGs in masks/.")
        elif "miou" not in self.scores:
            logging.warning("The labels hold no objects. Number objects from 1: 0 is background.")
        return self.scores | self.counts


def assess(
    model: SegmentationModel,
    examples: Iterable[Example],
    num_drawn: int = 0,
    also: Callable[[Segmented], None] | None = None,
    each_object: bool = False,
    config: ImageConfig | None = None,
) -> Assessment:
    """With `each_object`, the scores include those that match objects one by one."""
    scores, collapse, tiles = Scores(), CollapseCheck(model), []
    count, log_likelihood = 0, 0.0
    for index, found in segment(model, enumerate(examples)):
        result = predictions.kept(found, model, config)
        count, log_likelihood = index + 1, log_likelihood + float(result.outputs["log_likelihood"])
        collapse.add(result.outputs["masks"], result.outputs["slots"], result.example["image"])
        collapse.add_reconstruction(result.outputs["reconstruction"], result.example["image"])
        if "label" in result.example and each_object:
            scores.add_result(result.example["label"], predictions.measured(result, model))
        elif "label" in result.example:
            scores.add(result.example["label"], result.segmentation)
        if also:
            also(result)
        if index < num_drawn:
            tiles.append(pictures.tiles(result))
    means = scores.result() | {"log_likelihood": log_likelihood / count}
    return Assessment(means, {"examples": count, "labelled_examples": scores.labelled}, tiles, collapse.warnings())


class Segmentation(ImageInputs[ImageConfig], Task[SegmentationModel, ImageConfig]):
    reads_labels = True

    def review(self, model: SegmentationModel, examples: Sequence[Example], config: ImageConfig) -> Review:
        assessment = assess(model, examples, num_drawn=8)
        return Review(assessment.scores, drawing.sheet(assessment.tiles), assessment.warnings)

    def evaluate(self, model: SegmentationModel, source: Source, config: ImageConfig) -> dict[str, Any]:
        return assess(model, loaded(source, "images"), each_object=True, config=config).reported()

    def results(
        self, model: SegmentationModel, tagged: Iterable[tuple[Tag, Example]], config: ImageConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return predictions.results(model, tagged, config)

    def predict(
        self, model: SegmentationModel, path: Paths, output: Path, config: ImageConfig, title: str
    ) -> list[str]:
        return predictions.write(model, path, output, title, config)
