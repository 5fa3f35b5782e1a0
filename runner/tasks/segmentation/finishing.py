"""The last step from a model's masks to a result, which `predict`, `evaluate` and Python's calls all take."""

import dataclasses

from objectwise.data.example import Example
from objectwise.runner.config import Config
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig


def finished(result: SegmentationResult, example: Example, config: Config) -> SegmentationResult:
    """Returns the result with the units of its example's file, and without the objects that the settings drop."""
    return filtered(in_units_of(example, result), config)


def in_units_of(example: Example, result: SegmentationResult) -> SegmentationResult:
    pixel_size = tuple(example["pixel_size"].tolist()) if "pixel_size" in example else None
    return dataclasses.replace(result, values=example.get("values"), pixel_size=pixel_size)


def filtered(result: SegmentationResult, config: Config | None) -> SegmentationResult:
    """The `Config` of a user's own app need not have the settings."""
    return result.keeping(config.keeps) if isinstance(config, MaskConfig) else result
