"""Ranks the objects of many pictures by their likeness to one, and shows the likest."""

import heapq
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import numpy as np

from objectwise.data.csv_writing import csv_bytes
from objectwise.data.errors import UserError
from objectwise.data.example import Item
from objectwise.models import Model
from objectwise.runner.config import Config
from objectwise.runner.reporting import overlays, predicting, report
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import Result
from objectwise.runner.tasks.base import Task
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation.results import SegmentationResult

_Results = Iterable[tuple[Item, SegmentationResult]]
_TABLE = "matches.csv"
_SIDE = 200  # Of an object in the report.


def write(
    query: Result, task: Task, model: Model, config: Config, paths: predicting.Paths, output: Path, title: str
) -> list[str]:
    """Looks for the query's main object. Returns a message for each picture that could not be read."""
    assert isinstance(query, SegmentationResult)
    if not query.objects:
        raise UserError(f"--query={query.name}: no object was found there. Point at one with --point or --within.")
    wanted = max(query.objects, key=lambda found: found.score * found.area**0.5)
    source = open_images(paths, config)
    with Outputs(output, title, [_TABLE], predicting.input_paths(paths)) as outputs:
        outputs.sections.append(report.Section("Query", "", [report.Figure(query.name, {"": _shown(query, wanted)})]))
        _rank(wanted, cast(_Results, task.results(model, outputs.readable(source), config)), outputs)
    return outputs.failures


def _rank(wanted: FoundObject, results: _Results, outputs: Outputs) -> None:
    rows, likest = list[tuple](), list[tuple[float, int, str, np.ndarray]]()
    for item, result in results:
        for found in result.objects:
            likeness = round(float(found.vector @ wanted.vector), 4)
            rows.append((likeness, item.name, found.identity, *found.box))
            heapq.heappush(likest, (likeness, -len(rows), item.name, _shown(result, found)))
            if len(likest) > predicting.SHOWN:
                heapq.heappop(likest)
    rows.sort(key=lambda row: -row[0])
    outputs.write(_TABLE, csv_bytes([("likeness", "image", "identity", "x", "y", "width", "height"), *rows]))
    figures = [report.Figure(name, {f"{x:.2f}": picture}) for x, _, name, picture in sorted(likest, reverse=True)]
    text = f"The likest {len(figures)} of {len(rows)} objects. A likeness of 1 is the most. {_TABLE} ranks all."
    outputs.sections.append(report.Section("Matches", text, figures))


def _shown(result: SegmentationResult, found: FoundObject) -> np.ndarray:
    """Returns an object's box, in which all else is pale."""
    pixels = result.image[found.window]
    return overlays.resized(np.where(np.asarray(found.cropped_mask)[..., None], pixels, pixels // 3 + 170), _SIDE)
