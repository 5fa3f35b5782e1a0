"""Joins reading, scoring and drawing video into the `Task` that the runner calls."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.example import Example, Source
from objectwise.data.readers.annotations import Sighting
from objectwise.models import VideoSegmentationModel
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Task, loaded
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.collapse import CollapseCheck
from objectwise.runner.tasks.segmentation.predictions import kept
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores
from objectwise.runner.tasks.segmentation.task import Assessment
from objectwise.runner.tasks.segmentation.video import predictions
from objectwise.runner.tasks.segmentation.video.inference import follow
from objectwise.runner.tasks.settings import VideoConfig
from objectwise.runner.tasks.video_inputs import VideoInputs


def assess(
    model: VideoSegmentationModel, clips: Iterable[Example], length: int, config: VideoConfig | None = None
) -> Assessment:
    """Scores the first `length` frames of each clip as one image, so that a slot which changes object loses."""
    whole, last, collapse, log_likelihoods = Scores(), Scores(), CollapseCheck(), []
    tiles: list[dict[str, np.ndarray]] = []
    errors = collections.defaultdict(list)
    for clip in clips:
        results = [
            kept(x, model, config) for x in follow(model, ({"image": frame} for frame in clip["frames"][:length]))
        ]
        log_likelihoods.append(np.mean([result.outputs["log_likelihood"] for result in results]))
        collapse.add(results[-1].outputs["masks"], results[-1].outputs["slots"])
        if "label" in clip:
            whole.add(clip["label"][:length], np.stack([result.segmentation for result in results]))
            last.add(clip["label"][:length][-1], results[-1].segmentation)
        for index, result in enumerate(results[1:] if "prediction_error" in results[0].outputs else (), 1):
            errors["prediction_error"].append(result.outputs["prediction_error"])
            if "collisions" in clip and clip["collisions"][index]:
                errors["collision_error"].append(result.outputs["prediction_error"])
        tiles = tiles or [pictures.tiles(result) for result in results]
    scores = whole.result() | {f"last_{key}": value for key, value in last.result().items()}
    scores |= {key: float(np.mean(values)) for key, values in errors.items()}
    counts = {"examples": len(log_likelihoods), "labelled_examples": whole.labelled}
    return Assessment(scores | {"log_likelihood": float(np.mean(log_likelihoods))}, counts, tiles, collapse.warnings())


class VideoSegmentation(VideoInputs[VideoConfig], Task[VideoSegmentationModel, VideoConfig]):
    def review(self, model: VideoSegmentationModel, examples: Sequence[Example], config: VideoConfig) -> Review:
        assessment = assess(model, examples, config.test_frames)
        return Review(assessment.scores, drawing.sheet(assessment.tiles), assessment.warnings)

    def evaluate(self, model: VideoSegmentationModel, source: Source, config: VideoConfig) -> dict[str, Any]:
        return assess(model, loaded(source, "clips"), config.test_frames, config).reported()

    def track(
        self,
        model: VideoSegmentationModel,
        frames: Iterable[np.ndarray],
        config: VideoConfig,
        boxes: Sequence[Sighting] = (),
    ) -> Iterator[SegmentationResult]:
        return predictions.results(model, frames, config)

    def predict(
        self, model: VideoSegmentationModel, path: Paths, output: Path, config: VideoConfig, title: str
    ) -> list[str]:
        return predictions.write(model, path, output, title, config)
