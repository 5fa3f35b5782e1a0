"""Runs a model over images of any size, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from objectwise.data import images
from objectwise.data.example import Example
from objectwise.models import SegmentationModel
from objectwise.runner.tracing import run_traced

Tag = TypeVar("Tag")
_MAX_BATCH = 64
_MAX_SLOT_PIXELS = 200_000  # In one batch. The decoders hold a feature vector for each.
_MAX_INPUT_BYTES = 4_000_000  # Of full-size images that wait for their batch.


class Segmented(NamedTuple):
    example: Example  # As it was read.
    outputs: dict[str, np.ndarray]  # The model's, at its own size.
    segmentation: np.ndarray  # uint8, at the example's size.


def segment(model: SegmentationModel, tagged: Iterable[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Segmented]]:
    """Yields each example's result in order, with whatever it was tagged with."""
    batch_size = np.clip(_MAX_SLOT_PIXELS // (model.num_slots * math.prod(model.image_shape[:2])), 1, _MAX_BATCH)

    def run(batch: list[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Segmented]]:
        pixels = np.stack([images.fit(example["image"], model.image_shape) for _, example in batch])
        outputs = run_traced(model, pixels)
        for index, (tag, example) in enumerate(batch):
            own = {key: value[index] for key, value in outputs.items()}
            yield tag, Segmented(example, own, images.strongest_mask(own["masks"], example["image"].shape[:2]))

    waiting: list[tuple[Tag, Example]] = []
    for pair in tagged:
        waiting.append(pair)
        if len(waiting) == batch_size or sum(example["image"].nbytes for _, example in waiting) > _MAX_INPUT_BYTES:
            yield from run(waiting)
            waiting = []
    if waiting:
        yield from run(waiting)
