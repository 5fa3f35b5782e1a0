"""Follows the objects of a first mask through a video. A small one gets a window of its own, which moves with it."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
import tensorflow as tf
from scipy import ndimage

from objectwise.data.example import BACKGROUND, IGNORED_BYTE, MAX_SLOTS
from objectwise.models.core.base import Tensors
from objectwise.runner.tasks.discovery import camera
from objectwise.runner.tasks.segmentation.photos.inference import colour
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tracing import any_size

_FEWEST_PATCHES = 3  # That an object must cover to be followed in the whole frame.
_WINDOW, _SMALLEST_WINDOW = 6, 64  # Its side: in the object's longer side, and in pixels.


class VideoPhotoModel(Protocol):
    """A `PhotoModel` that also follows objects through video."""

    num_slots: int
    patches: int

    def start(self, frame: tf.Tensor, mask: tf.Tensor | None = None) -> Tensors: ...

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors: ...


class _Follower:
    """Follows some of the objects, in a part of the frame with a `size` of rows and columns."""

    def __init__(self, model: VideoPhotoModel, mask: np.ndarray, size: np.ndarray) -> None:
        self._model, self._mask, self._size, self._state = model, mask, size, np.zeros(0)
        self._centre = np.argwhere(mask).mean(axis=0)

    def draw(self, frame: np.ndarray, move: camera.Move, drawn: np.ndarray, vectors: dict[int, tuple]) -> None:
        """Adds its objects to the segmentation, and their vectors and scores to those of the others."""
        if move.matrix is not None:
            self._centre = (move.matrix @ (*self._centre[::-1], 1))[::-1]
        start = np.clip(self._centre - self._size / 2, 0, drawn.shape - self._size).astype(int)
        window = np.s_[start[0] : start[0] + self._size[0], start[1] : start[1] + self._size[1]]
        if self._state.size:
            found = any_size(self._model.step)(frame=frame[window], state=self._state)
        else:
            found = any_size(self._model.start)(frame=frame[window], mask=self._mask[window])
        self._state, is_object = found["state"], found["segmentation"] > BACKGROUND
        drawn[window][is_object] = found["segmentation"][is_object]
        for slot in np.append(BACKGROUND, np.flatnonzero(found["identities"])):
            vectors[int(found["identities"][slot])] = found["slots"][slot], found["scores"][slot]
        if is_object.any():
            self._centre = start + np.median(np.argwhere(is_object), axis=0)


def _followers(model: VideoPhotoModel, mask: np.ndarray) -> list[_Follower]:
    followers, large = [], mask.copy()
    for number, box in enumerate(ndimage.find_objects(mask, IGNORED_BYTE - 1), 1):
        if box and (mask[box] == number).sum() < _FEWEST_PATCHES * mask.size / model.patches:
            side = max(_WINDOW * max(x.stop - x.start for x in box), _SMALLEST_WINDOW)
            if side**2 < mask.size / 2:
                followers.append(_Follower(model, mask * (mask == number), np.minimum(side, mask.shape)))
                large[mask == number] = IGNORED_BYTE
    return [_Follower(model, large, np.array(mask.shape)), *followers] if (large % IGNORED_BYTE).any() else followers


def follow(model: VideoPhotoModel, frames: Iterable[np.ndarray], mask: np.ndarray) -> Iterator[SegmentationResult]:
    """Yields each frame's result, in constant memory. `mask` labels the first frame. Its objects end at a cut."""
    followers, described = _followers(model, mask), dict[int, tuple]()
    for frame, move in camera.with_moves(frames):
        followers, segmentation = [] if move.is_cut else followers, np.zeros(frame.shape[:2], np.uint8)
        for follower in followers:
            follower.draw(colour(frame), move, segmentation, described)
        vectors, scores = zip(*(described.get(x, described[BACKGROUND]) for x in range(MAX_SLOTS)), strict=True)
        is_backdrop = np.arange(MAX_SLOTS) == BACKGROUND
        yield SegmentationResult.from_slots(frame, segmentation, np.array(vectors), np.array(scores), is_backdrop)
