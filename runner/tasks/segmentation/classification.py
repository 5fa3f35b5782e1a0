"""The tasks of naming the objects in still images, with or without splitting them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, Example, Source
from objectwise.data.readers import classes
from objectwise.metrics.classes import missed_share
from objectwise.models import SegmentationModel
from objectwise.models.core.images import ImageModel
from objectwise.runner.reporting import drawing, overlays, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks import familiarity
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images
from objectwise.runner.tasks.segmentation import predictions, task
from objectwise.runner.tasks.segmentation.inference import Segmented
from objectwise.runner.tasks.segmentation.results import ClassResult, SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores
from objectwise.runner.tasks.segmentation.settings import ClassConfig


class ClassInputs(ImageInputs[ClassConfig]):
    """A user's classes are the names of the subfolders."""

    input_keys = ("image", "classes")
    learns_from_labels = True

    def open(self, path: Path, training: bool, config: ClassConfig) -> Source:
        source = super().open(path, training, config)
        if training and len(classes.names_in(source)) < 2:
            cure = "Put each class's images in a subfolder of its own, or train with --preset=general and no classes."
            raise UserError(f"{path}: holds fewer than two classes. {cure}")
        return classes.with_folders(source)

    def adapt(self, config: ClassConfig, source: Source) -> ClassConfig:
        names = ",".join(classes.names_in(source)) or config.class_names
        return super().adapt(dataclasses.replace(config, class_names=names), source)

    def is_labelled(self, example: Example, config: ClassConfig) -> bool:
        return bool(classes.shares(example, config.names()).any())

    def model_inputs(self, example: Example, config: ClassConfig) -> Example:
        return super().model_inputs(example, config) | {"classes": classes.shares(example, config.names())}


class Errors:
    def __init__(self, config: ClassConfig) -> None:
        self.names, self.missed = config.names(), list[float]()

    def add(self, example: Example, outputs: Example) -> None:
        if (truth := classes.shares(example, self.names)).any():
            self.missed.append(missed_share(truth, outputs["classes"]))

    def result(self) -> dict[str, float]:
        return {"error": float(np.mean(self.missed))} if self.missed else {}


class Classification(ClassInputs, Task[ImageModel, ClassConfig]):
    """For a model that returns `classes`."""

    def _assess(self, model: ImageModel, examples: Iterable[Example], config: ClassConfig) -> dict[str, Any]:
        errors, count = Errors(config), 0
        for _, example, outputs in run_on_images(model, enumerate(examples)):
            errors.add(example, outputs)
            count += 1
        return errors.result() | {"examples": count, "labelled_examples": len(errors.missed)}

    def review(self, model: ImageModel, examples: Sequence[Example], config: ClassConfig) -> Review:
        scores = {key: x for key, x in self._assess(model, examples, config).items() if key == "error"}
        return Review(scores, drawing.sheet([{"image": drawing.tile(x["image"])} for x in examples[:8]]), [])

    def evaluate(self, model: ImageModel, source: Source, config: ClassConfig) -> dict[str, Any]:
        scores = self._assess(model, loaded(source, "images"), config)
        if not scores["labelled_examples"]:
            logging.warning("No labels were found, so there is no score. Put each class's images in a subfolder.")
        return scores

    def results(
        self, model: ImageModel, tagged: Iterable[tuple[Tag, Example]], config: ClassConfig
    ) -> Iterator[tuple[Tag, ClassResult]]:
        for tag, example, found in run_on_images(model, tagged):
            named = dict(zip(config.names(), predicting.rounded(found["classes"]), strict=True))
            warnings = familiarity.warnings(model, example["image"])
            yield tag, ClassResult(classes=named, warnings=warnings, _draw=example["image"].copy)

    def predict(self, model: ImageModel, path: Paths, output: Path, config: ClassConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with Outputs(output, title, ("classes.jsonl",), predicting.input_paths(path)) as outputs:
            for item, result in self.results(model, outputs.readable(source), config):
                outputs.write_row("classes.jsonl", {"image": item.name} | result.to_dict())
                outputs.doubt(item.name, result.warnings)
                if outputs.has_room:
                    shown = np.asarray(result.plot(overlays.TILE_SIDE))
                    outputs.figures.append(report.Figure(item.name, {result._summary(): shown}))
            outputs.describe_figures("Images", f"{len(outputs.figures)} are shown; classes.jsonl holds all.")
        return outputs.failures


class NamedSegmentation(ClassInputs, Task[SegmentationModel, ClassConfig]):
    """For a `SegmentationModel` that also returns `classes` and `slot_classes`."""

    reads_labels = True

    def _assess(
        self, model: SegmentationModel, examples: Iterable[Example], config: ClassConfig, drawn: int
    ) -> task.Assessment:
        errors, everywhere = Errors(config), Scores()

        def add(result: Segmented) -> None:
            errors.add(result.example, result.outputs)
            if (label := result.example.get("label")) is not None:
                everywhere.add(np.where(label == IGNORED, IGNORED, label + 1), result.segmentation)

        found = task.assess(model, examples, drawn, add, each_object=not drawn, config=config)
        whole = {f"{key}_with_background": x for key, x in everywhere.result().items() if key == "ami"}
        counts = {"examples_with_classes": len(errors.missed)}
        return found._replace(scores=errors.result() | whole | found.scores, counts=found.counts | counts)

    def review(self, model: SegmentationModel, examples: Sequence[Example], config: ClassConfig) -> Review:
        found = self._assess(model, examples, config, drawn=8)
        return Review(found.scores, drawing.sheet(found.tiles), found.warnings)

    def evaluate(self, model: SegmentationModel, source: Source, config: ClassConfig) -> dict[str, Any]:
        found = self._assess(model, loaded(source, "images"), config, drawn=0)
        return found.reported() if "error" not in found.scores else found.scores | found.counts

    def results(
        self, model: SegmentationModel, tagged: Iterable[tuple[Tag, Example]], config: ClassConfig
    ) -> Iterator[tuple[Tag, SegmentationResult]]:
        return predictions.results(model, tagged, config, config.names())

    def predict(
        self, model: SegmentationModel, path: Paths, output: Path, config: ClassConfig, title: str
    ) -> list[str]:
        return predictions.write(model, path, output, title, config, config.names())
