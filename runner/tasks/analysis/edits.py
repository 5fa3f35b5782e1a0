"""Draws scenes from slots that were taken out or exchanged."""

import itertools
from collections.abc import Sequence

import numpy as np

from objectwise.data.example import Example
from objectwise.models import SegmentationModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.tasks.analysis.objects import Scene
from objectwise.runner.tracing import run_traced


def render(model: SegmentationModel, codes: np.ndarray, active: np.ndarray) -> np.ndarray:
    return run_traced(model.render, codes, active)["reconstruction"]


def section(model: SegmentationModel, examples: Sequence[Example], scenes: Sequence[Scene]) -> report.Section:
    heading, figures = "Removing and swapping an object", []
    if type(model).decode is SegmentationModel.decode:
        return report.Section(heading, "This model cannot draw a slot without its image.", [])
    with_objects = [(x, scene) for x, scene in zip(examples, scenes, strict=False) if scene.objects.size]
    for (example, scene), (_, other) in itertools.pairwise([*with_objects, *with_objects[:1]]):
        largest = scene.objects[0]
        codes, active = (np.repeat(x[None], 3, axis=0) for x in (scene.codes, scene.areas > 0))
        active[1, largest], codes[2, largest] = False, other.codes[other.objects[0]]
        tiles = dict(zip(("drawn", "removed", "swapped"), map(drawing.tile, render(model, codes, active)), strict=True))
        figures.append(report.Figure(f"Slot {largest}", {"image": drawing.tile(example["image"])} | tiles))
    text = "The largest object's slot is taken out, and then replaced by that of the next image."
    return report.Section(heading, text, figures)
