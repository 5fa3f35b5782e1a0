"""Counts the objects in still images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from objectwise.data.example import IGNORED, Example
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.tasks.counting.settings import CanvasConfig
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images


class Counting(ImageInputs[CanvasModel, CanvasConfig], CanvasTask[CanvasConfig]):
    """The true objects of a user's image are the values of its label PNG."""

    reads_labels = True

    def fitted(self, example: Example, config: CanvasConfig) -> np.ndarray:
        return self.model_inputs(example, config)["image"]

    def true_boxes(self, result: Explained) -> np.ndarray | None:
        if "boxes" not in result.example and "label" in result.example:
            found = filter(None, ndimage.find_objects(result.example["label"], IGNORED - 1))
            boxes = [(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in found]
            result = result._replace(example=result.example | {"boxes": np.reshape(boxes, (-1, 4))})
        return super().true_boxes(result)

    def columns(self, results: Sequence[Explained]) -> list[dict[str, np.ndarray]]:
        return [tiles(result.pixels, result.outputs) for result in results]

    def predict(self, model: CanvasModel, path: Path, output: Path, config: CanvasConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with Outputs(output, title, ("objects.jsonl",), predicting.input_paths(path)) as outputs:
            for item, example, found in run_on_images(model, outputs.readable(source)):
                height, width = example["image"].shape[:2]
                found["boxes"] = found["boxes"] * np.tile(np.divide((width, height), model.image_shape[1::-1]), 2)
                objects = [
                    {"box": predicting.rounded(found["boxes"][i]), "vector": predicting.rounded(found["what"][i])}
                    for i in np.flatnonzero(found["presence"])
                ]
                row = {"image": item.name, "width": width, "height": height, "count": len(objects), "objects": objects}
                outputs.write_row("objects.jsonl", row)
                if outputs.has_room:
                    outputs.figures.append(
                        report.Figure(f"{item.name}: {len(objects)}", tiles(example["image"], found))
                    )
            shown = len(outputs.figures)
            outputs.describe_figures("Images", f"{shown} are shown with their counts; objects.jsonl holds all.")
        return outputs.failures
