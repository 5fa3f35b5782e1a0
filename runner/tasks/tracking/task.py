"""Joins reading, scoring and drawing tracks into the `Task` that the runner calls."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.example import Example, Source
from objectwise.data.readers.annotations import Sighting
from objectwise.models import TrackingModel
from objectwise.runner.reporting import drawing, tracks_output
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.reporting.results import Result, boxes_result
from objectwise.runner.tasks.base import Review, Task, loaded
from objectwise.runner.tasks.tracking import following, predictions, scores
from objectwise.runner.tasks.tracking.inputs import TrackingInputs
from objectwise.runner.tasks.tracking.live_tracker import follow
from objectwise.runner.tasks.tracking.settings import TrackingConfig
from objectwise.runner.tasks.tracking.video_scores import VideoScores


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


class Tracking(TrackingInputs, Task[TrackingModel, TrackingConfig]):
    """For a `models.TrackingModel` with a `TrackingConfig`."""

    takes_boxes = True

    def review(self, model: TrackingModel, examples: Sequence[Example], config: TrackingConfig) -> Review:
        clips = [self.model_inputs(example, config) for example in examples]
        found = scores.score(tracker(model), clips, model.lookahead)
        del found["examples"]
        return Review(found, drawing.sheet([_column(model, clip) for clip in clips[:8]]), [])

    def evaluate(self, model: TrackingModel, source: Source, config: TrackingConfig) -> dict[str, Any]:
        examples = loaded(source, "videos")
        first = next(examples)
        examples = itertools.chain([first], examples)
        if "stretch" in first:
            found = self._score_videos(model, examples, config)
        else:  # Generated clips, or windows.
            found = scores.score(tracker(model), (self.with_boxes(clip, config) for clip in examples), model.lookahead)
        return found | {"labelled_examples": found["examples"]}

    def _score_videos(
        self, model: TrackingModel, examples: Iterable[Example], config: TrackingConfig
    ) -> dict[str, float]:
        found, config = VideoScores(), dataclasses.replace(config, key_frames=False)  # Those would be the truth.
        for stretch in (example["stretch"].item() for example in examples):
            tracked = following.tracks(model, stretch.frames(), stretch.truth, config, str(stretch.video.video.path))
            shown = progress_bar(tracked, desc=stretch.video.name, unit=" frames", delay=2)
            found.add(shown, stretch.truth, stretch.set_aside)
        return found.result()

    def predict(self, model: TrackingModel, path: Paths, output: Path, config: TrackingConfig, title: str) -> list[str]:
        return predictions.write(model, path, output, title, config)

    def track(
        self, model: TrackingModel, frames: Iterable[np.ndarray], config: TrackingConfig, boxes: Sequence[Sighting] = ()
    ) -> Iterator[Result]:
        return (boxes_result(*now) for now in following.tracks(model, frames, boxes, config))
