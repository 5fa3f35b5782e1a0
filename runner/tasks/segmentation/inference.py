"""Runs a model over images of any size, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.models import SegmentationModel
from objectwise.runner.tasks.image_inputs import MAX_BATCH, run_on_images

Tag = TypeVar("Tag")
_MAX_SLOT_PIXELS = 200_000  # In one batch. The decoders hold a feature vector for each.


class Segmented(NamedTuple):
    example: Example  # As it was read.
    outputs: dict[str, np.ndarray]  # The model's, at its own size.
    segmentation: np.ndarray  # uint8, at the example's size.


def segment(model: SegmentationModel, tagged: Iterable[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Segmented]]:
    """Yields each example's result in order, with whatever it was tagged with."""
    batch_size = np.clip(_MAX_SLOT_PIXELS // (model.num_slots * math.prod(model.image_shape[:2])), 1, MAX_BATCH)
    for tag, example, outputs in run_on_images(model, tagged, batch_size):
        yield tag, Segmented(example, outputs, resizing.strongest_mask(outputs["masks"], example["image"].shape[:2]))
