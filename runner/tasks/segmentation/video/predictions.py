"""Turns a `VideoSegmentationModel`'s outputs into results, and writes them."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from objectwise.models import VideoSegmentationModel
from objectwise.runner.config import Config
from objectwise.runner.tasks.segmentation import _writers
from objectwise.runner.tasks.segmentation.predictions import _as_result
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.video.inference import follow


def write(
    model: VideoSegmentationModel, path: Path, output: Path, title: str, config: Config | None = None
) -> list[str]:
    """Returns one message for each video that could not be done to its end. Its earlier frames are kept."""
    return _writers.write_videos(functools.partial(_results, model), path, output, title, config)


def _results(model: VideoSegmentationModel, frames: Iterable[np.ndarray]) -> Iterator[SegmentationResult]:
    return (_as_result(found, model) for found in follow(model, ({"image": frame} for frame in frames)))
