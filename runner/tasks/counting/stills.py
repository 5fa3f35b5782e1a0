"""Counts the objects in still images."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from objectwise.data import files
from objectwise.data.example import IGNORED, Example
from objectwise.data.readers import sources
from objectwise.runner.reporting import output_folder, predicting, report
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tasks.image_inputs import ImageInputs, run_on_images


class Counting(ImageInputs, CanvasTask):
    """The true objects of a user's image are the values of its label PNG."""

    reads_labels = True

    def fitted(self, example: Example, config: Any) -> np.ndarray:
        return self.model_inputs(example, config)["image"]

    def true_boxes(self, result: Explained) -> np.ndarray | None:
        if "boxes" not in result.example and "label" in result.example:
            found = filter(None, ndimage.find_objects(result.example["label"], IGNORED - 1))
            boxes = [(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in found]
            result = result._replace(example=result.example | {"boxes": np.reshape(boxes, (-1, 4))})
        return super().true_boxes(result)

    def columns(self, results: Sequence[Explained]) -> list[dict[str, np.ndarray]]:
        return [tiles(result.pixels, result.outputs) for result in results]

    def predict(self, model: Any, path: Path, output: Path, config: Any, title: str) -> list[str]:
        source, failures, shown = sources.open_source(path, labels=False), list[str](), list[report.Figure]()
        output_folder.claim(output, ("objects.jsonl", "report.html"), predicting.input_paths(path))
        with files.whole_file(output / "objects.jsonl") as lines:
            for item, example, outputs in run_on_images(model, predicting.readable(source, failures)):
                height, width = example["image"].shape[:2]
                outputs["boxes"] = outputs["boxes"] * np.tile(np.divide((width, height), model.image_shape[1::-1]), 2)
                objects = [
                    {"box": predicting.rounded(outputs["boxes"][i]), "vector": predicting.rounded(outputs["what"][i])}
                    for i in np.flatnonzero(outputs["presence"])
                ]
                line = {"image": item.name, "width": width, "height": height, "count": len(objects), "objects": objects}
                lines.write(json.dumps(line).encode() + b"\n")
                if len(shown) < predicting.SHOWN:
                    shown.append(report.Figure(f"{item.name}: {len(objects)}", tiles(example["image"], outputs)))
        section = report.Section("Images", f"{len(shown)} are shown with their counts; objects.jsonl holds all.", shown)
        report.write(output / "report.html", title, [section], failures)
        return failures
