"""Runs a model that can `imagine` on beyond the frames that it has seen."""

from collections.abc import Iterator

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example, Source
from objectwise.models import VideoSegmentationModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented
from objectwise.runner.tasks.segmentation.video.inference import follow
from objectwise.runner.tracing import run_traced


def imagined_after(model: VideoSegmentationModel, frames: np.ndarray) -> Iterator[Example]:
    """Yields the outputs for each frame after `frames` [T,H,W,C], without end."""
    *_, last = follow(model, ({"image": frame} for frame in frames))
    state = last.outputs["state"][None]
    while True:
        outputs = run_traced(model.imagine, state)
        state = outputs["state"]
        yield {key: value[0] for key, value in outputs.items()}


def section(model: VideoSegmentationModel, source: Source, seen: int, imagined: int) -> report.Section:
    figures = []
    for item in source():
        frames, columns = item.load()["frames"], {}
        shown, size = frames[:seen], frames.shape[1:3]
        for index, outputs in zip(range(len(shown), len(shown) + imagined), imagined_after(model, shown), strict=False):
            truth = frames[index] if index < len(frames) else np.full_like(frames[0], 128)
            tiles = pictures.tiles(
                Segmented({"image": truth}, outputs, resizing.strongest_mask(outputs["masks"], size))
            )
            columns[f"frame {index}"] = drawing.sheet([tiles])
        figures.append(report.Figure(item.name, columns))
    text = "The rows are what really came next (grey past the end), the imagined slots, and the imagined frame."
    return report.Section(f"After {seen} frames", text, figures)
