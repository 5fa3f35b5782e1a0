"""The last step from a model's masks to a result, which `predict`, `evaluate` and Python's calls all take."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from objectwise.data.example import Example
from objectwise.runner.config import Config
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig

_ResultT = TypeVar("_ResultT")


def finished(result: SegmentationResult, example: Example, config: Config) -> SegmentationResult:
    """Returns the result with the units of its example's file, and without the objects that the settings drop."""
    return filtered(_in_units_of(example, result), config)


def of_frames(
    split: Callable[[Iterator[np.ndarray]], Iterable[_ResultT]], frames: Iterable[Example]
) -> Iterator[_ResultT]:
    """Returns the results of a task's `track`, which sees only images, with the units of their frames' files."""
    waiting = collections.deque[Example]()

    def images() -> Iterator[np.ndarray]:
        for frame in frames:
            waiting.append(frame)
            yield frame["image"]

    return (_in_units_of(waiting.popleft(), result) for result in split(images()))


def _in_units_of(example: Example, result: _ResultT) -> _ResultT:
    if not isinstance(result, SegmentationResult):
        return result
    pixel_size = tuple(example["pixel_size"].tolist()) if "pixel_size" in example else None
    return dataclasses.replace(result, values=example.get("values"), pixel_size=pixel_size)


def filtered(result: SegmentationResult, config: Config | None) -> SegmentationResult:
    """The `Config` of a user's own app need not have the settings."""
    return result.keeping(config.keeps) if isinstance(config, MaskConfig) else result
