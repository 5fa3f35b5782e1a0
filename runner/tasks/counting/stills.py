"""Counts the objects in still images."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from objectwise.data.example import Example
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import object_files, predicting
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.results import ObjectsResult
from objectwise.runner.tasks.base import Tag
from objectwise.runner.tasks.counting import _found
from objectwise.runner.tasks.counting.settings import CanvasConfig
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images


class Counting(ImageInputs[CanvasConfig], CanvasTask[CanvasConfig]):
    """The true objects of a user's image are the values of its label PNG."""

    reads_labels = True

    def fitted(self, example: Example, config: CanvasConfig) -> np.ndarray:
        return self.model_inputs(example, config)["image"]

    def true_boxes(self, result: Explained) -> np.ndarray | None:
        if "boxes" not in result.example and "label" in result.example:
            found = filter(None, ndimage.find_objects(result.example["label"]))
            boxes = [(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in found]
            result = result._replace(example=result.example | {"boxes": np.reshape(boxes, (-1, 4))})
        return super().true_boxes(result)

    def columns(self, results: Sequence[Explained]) -> list[dict[str, np.ndarray]]:
        return [tiles(result.pixels, result.outputs) for result in results]

    def results(
        self, model: CanvasModel, tagged: Iterable[tuple[Tag, Example]], config: CanvasConfig
    ) -> Iterator[tuple[Tag, ObjectsResult]]:
        for tag, example, found in run_on_images(model, tagged):
            yield tag, _found.as_result(model, example["image"], example["image"], found)

    def predict(self, model: CanvasModel, path: Paths, output: Path, config: CanvasConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with (
            Outputs(output, title, object_files.NAMES, predicting.input_paths(path)) as outputs,
            object_files.object_files(outputs, "image") as written,
        ):
            for item, result in self.results(model, outputs.readable(source), config):
                written.add_still(result, item)
            shown = f"Shown: {len(outputs.figures)} of {len(written.images)}."
            outputs.describe_figures("Images", f"{shown} {object_files.LISTED} hold all.")
        return outputs.failures
