"""Turns a `VideoSegmentationModel`'s outputs into results, and writes them."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from objectwise.models import VideoSegmentationModel
from objectwise.runner.config import Config
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.finishing import filtered
from objectwise.runner.tasks.segmentation.predictions import as_result
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.video.inference import follow
from objectwise.runner.tasks.video_inputs import open_videos


def write(model: VideoSegmentationModel, path: Paths, output: Path, title: str, config: Config) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    videos = writers.Videos(open_videos(path, config), lambda _: functools.partial(results, model, config=config))
    return writers.write(path, output, title, config, videos=videos)


def results(
    model: VideoSegmentationModel, frames: Iterable[np.ndarray], config: Config
) -> Iterator[SegmentationResult]:
    return (
        filtered(as_result(found, model), config) for found in follow(model, ({"image": frame} for frame in frames))
    )
