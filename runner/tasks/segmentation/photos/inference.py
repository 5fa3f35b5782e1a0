"""Runs a `PhotoModel` on one image or frame at a time, at its own size."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
import tensorflow as tf

from objectwise.data import resizing
from objectwise.data.example import BACKGROUND, MAX_SLOTS, Example
from objectwise.models import PhotoModel
from objectwise.models.core.base import Tensors
from objectwise.runner.tasks.discovery import camera
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tracing import any_size


class VideoPhotoModel(Protocol):
    """A `PhotoModel` that also follows objects through video."""

    num_slots: int

    def start(self, frame: tf.Tensor, mask: tf.Tensor | None = None) -> Tensors: ...

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors: ...


def colour(image: np.ndarray) -> np.ndarray:
    return resizing.fit(image, (*image.shape[:2], 3))


def _result(image: np.ndarray, outputs: Example, background_slot: int | None) -> SegmentationResult:
    vectors, scores = outputs["slots"], outputs["scores"]
    if "identities" in outputs:  # A result looks them up by the values of its segmentation.
        identities, slots = outputs["identities"], np.zeros(MAX_SLOTS, int)
        slots[identities[identities > 0]] = np.flatnonzero(identities)
        vectors, scores = vectors[slots], scores[slots]
    background = None if background_slot is None else np.arange(len(scores)) == background_slot
    segmentation = outputs["segmentation"].astype(np.uint8 if len(scores) <= MAX_SLOTS else np.int32)
    return SegmentationResult.from_slots(image, segmentation, vectors, scores, background)


def segment(model: PhotoModel, image: np.ndarray) -> SegmentationResult:
    result = _result(image, any_size(model.segment)(image=colour(image)), model.background_slot)
    if model.background_slot is not None and not result.objects:
        result.warnings.append("No object was found. For the regions of the backdrop, give --config.backdrop=0.")
    elif model.background_slot is not None and model.is_capped and len(result.objects) == model.num_slots - 1:
        result.warnings.append("Every slot is in use, so objects may have been joined. Raise --config.num_slots.")
    return result


def follow(model: VideoPhotoModel, frames: Iterable[np.ndarray], mask: np.ndarray) -> Iterator[SegmentationResult]:
    """Yields each frame's result, in constant memory. `mask` labels the first frame. Its objects end at a cut."""
    outputs, has_cut = None, False
    for frame, move in camera.with_moves(frames):
        has_cut |= move.is_cut
        if outputs is None:
            outputs = any_size(model.start)(frame=colour(frame), mask=mask)
        elif has_cut:
            outputs["segmentation"] = np.zeros_like(outputs["segmentation"])
        else:
            outputs = any_size(model.step)(frame=colour(frame), state=outputs["state"])
        yield _result(frame, outputs, BACKGROUND)


def count_groups(result: SegmentationResult) -> int:
    return len(result.objects) + len(result.background)
