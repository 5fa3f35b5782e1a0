"""Joins reading, scoring and drawing tracks into the `Task` that the runner calls."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.example import Example, Source
from objectwise.models import TrackingModel
from objectwise.runner.reporting import drawing, tracks_output
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Review
from objectwise.runner.tasks.tracking import predictions, scores
from objectwise.runner.tasks.tracking.follower import follow
from objectwise.runner.tasks.tracking.inputs import TrackingInputs
from objectwise.runner.tasks.tracking.settings import TrackingConfig


def tracker(model: TrackingModel) -> scores.Tracker:
    return lambda frames, truth: follow(model, frames, truth[0])["future_boxes" if model.lookahead else "boxes"]


def _column(model: TrackingModel, clip: Example) -> dict[str, np.ndarray]:
    outputs, given = follow(model, list(clip["frames"]), clip["boxes"][0]), np.flatnonzero(clip["boxes"][0, :, 2])
    boxes, tile = outputs.get("future_boxes", outputs["boxes"]), functools.partial(tracks_output.drawn, side=140)
    shown = np.linspace(0, len(boxes) - 1, 4).round().astype(int)
    return {
        str(row): tile(
            tracks_output.Tracked(clip["frames"][t], given.tolist(), boxes[t, given], outputs["presence"][t, given])
        )
        for row, t in enumerate(shown)
    }


class Tracking(TrackingInputs[TrackingModel]):
    """For a `models.TrackingModel` with a `TrackingConfig`."""

    def review(self, model: TrackingModel, examples: Sequence[Example], config: TrackingConfig) -> Review:
        clips = [self.model_inputs(example, config) for example in examples]
        found = scores.score(tracker(model), clips, model.lookahead)
        del found["examples"]
        return Review(found, drawing.sheet([_column(model, clip) for clip in clips[:8]]), [])

    def evaluate(self, model: TrackingModel, source: Source, config: TrackingConfig) -> dict[str, Any]:
        clips = (item.load() for item in progress_bar(source(), desc="evaluating", unit=" clips", delay=2))
        return scores.score(tracker(model), (self.with_boxes(clip, config) for clip in clips), model.lookahead)

    def predict(self, model: TrackingModel, path: Path, output: Path, config: TrackingConfig, title: str) -> list[str]:
        return predictions.write(model, path, output, title)
