"""Turns a `SegmentationModel`'s outputs into results, and writes them."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.example import Example
from objectwise.models import Model, SegmentationModel
from objectwise.runner.config import Config
from objectwise.runner.reporting import predicting
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Tag
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import _doubts, writers
from objectwise.runner.tasks.segmentation.finishing import filtered, finished
from objectwise.runner.tasks.segmentation.inference import Segmented, segment
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import ImageConfig, MaskConfig


def write(
    model: SegmentationModel,
    path: Paths,
    output: Path,
    title: str,
    config: ImageConfig,
    class_names: Sequence[str] = (),
) -> list[str]:
    """Returns one message for each image that could not be done."""
    split = functools.partial(results, model, config=config, class_names=class_names)
    return writers.write(path, output, title, config, stills=writers.Stills(open_images(path, config), split))


def results(
    model: SegmentationModel, tagged: Iterable[tuple[Tag, Example]], config: Config, class_names: Sequence[str] = ()
) -> Iterator[tuple[Tag, SegmentationResult]]:
    for tag, found in segment(model, tagged):
        yield tag, finished(as_result(found, model, class_names), found.example, config)


def kept(found: Segmented, model: Model, config: Config | None) -> Segmented:
    """Returns what is to be scored: the segmentation of `results`, which is the model's unless objects are dropped."""
    if isinstance(config, MaskConfig) and (config.min_area or config.max_area or config.drop_edge):
        return found._replace(segmentation=filtered(measured(found, model), config).segmentation)
    return found


def as_result(found: Segmented, model: Model, class_names: Sequence[str] = ()) -> SegmentationResult:
    result = measured(found, model, class_names)
    result.warnings = _doubts.warnings(model, result, found.outputs["masks"])
    return result


def measured(found: Segmented, model: Model, class_names: Sequence[str] = ()) -> SegmentationResult:
    """Returns the result without its warnings, which scores do not need."""
    outputs, masks, named = found.outputs, found.outputs["masks"], dict[str, Any]()
    if class_names:
        named["classes"] = dict(zip(class_names, predicting.rounded(outputs["classes"]), strict=True))
        named["labels"] = [[*class_names, None][index] for index in outputs["slot_classes"].argmax(axis=-1)]
    slots, background_slot = np.arange(len(masks)), getattr(model, "background_slot", None)
    won = masks.argmax(axis=0) == slots[:, None, None]
    return SegmentationResult.from_slots(
        found.example["image"],
        found.segmentation,
        outputs["slots"],
        scores=np.sum(masks * won, axis=(1, 2)) / np.maximum(won.sum(axis=(1, 2)), 1),
        background=None if background_slot is None else slots == background_slot,
        log_likelihood=float(outputs["log_likelihood"]),
        reconstruction=outputs["reconstruction"],
        **named,
    )
