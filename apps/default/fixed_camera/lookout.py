"""Lookout, our own method: the detector that one fixed camera's video has taught, with that camera's empty scene."""

import io
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from objectwise.apps.default.fixed_camera import _cut_outs, _lessons
from objectwise.apps.default.fixed_camera._detector import Detector
from objectwise.apps.default.fixed_camera._lessons import CutOut
from objectwise.apps.default.fixed_camera._pictures import gain_of, scaled
from objectwise.apps.default.fixed_camera.survey import as_rgb
from objectwise.data.errors import UserError
from objectwise.runner.tasks.segmentation.results import SegmentationResult

NAME = "lookout"
STRONG, MOVED = 0.62, 0.7  # Scores: that starts a track, and that shows an object to have come, even if it stands.
_FORMAT = 1
_FEWEST_CUT_OUTS = 6
_USUAL_SIDE, _MOST_PIXELS = 28, 1_000_000  # Of an object's box, and of a frame, as the detector sees them.
_FIRST_STEPS, _LATER_STEPS = 500, 1500
_GROUND_RATE = 0.15  # Levels of 255 in a frame, at which the empty scene follows the light.
_MARGIN = np.array([0.11, 0.03])  # Of a box's sides, on each side. Masks miss hands and feet.


class Lookout:
    """`ground` is the empty scene, at the size that the detector works at."""

    def __init__(self, detector: Detector, ground: np.ndarray) -> None:
        self._detector, self._ground = detector, ground.astype(np.float32)

    @property
    def _size(self) -> tuple[int, ...]:
        return self._ground.shape[1::-1]

    @classmethod
    def taught_by(cls, frames: Sequence[np.ndarray], split: Callable[[np.ndarray], np.ndarray]) -> Self | None:
        """Returns None if too little moves. `split` takes a photograph to its segmentation."""
        ground = _median(frames)
        blobs = _cut_outs.blobs_in(frames, ground)
        pieces = _cut_outs.cut_outs(frames, blobs, split)
        if len(pieces) < _FEWEST_CUT_OUTS:
            return None
        side = float(np.median([x.height * (x.pixels.shape[1] / len(x.pixels)) ** 0.5 for x in pieces]))
        aspect = ground.shape[1] / len(ground)
        height = min(_USUAL_SIDE / side, (_MOST_PIXELS / aspect) ** 0.5)
        size = tuple(8 * round(max(x, _lessons.CROP) / 8) for x in (height * aspect, height))
        lookout = cls(Detector(), scaled(ground, size))
        empties = [scaled(_emptied(*x, ground, side * len(ground)), size) for x in zip(frames, blobs, strict=True)]
        lookout._learn(empties, pieces, _FIRST_STEPS)
        # It now finds far more objects by themselves than were cut out at first.
        more = [
            x for pair in zip(frames, blobs, strict=True) for x in _cut_outs.lone_ones(*pair, *lookout._boxes(pair[0]))
        ]
        lookout._learn(empties, pieces + more, _LATER_STEPS)
        return lookout

    def _learn(self, empties: Sequence[np.ndarray], pieces: Sequence[CutOut], steps: int) -> None:
        ground = self._ground.astype(np.uint8)
        self._detector.learn(lambda rng: _lessons.lesson(empties, ground, pieces, rng), steps)

    def _boxes(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = self._detector(scaled(frame, self._size), self._ground.astype(np.uint8))
        return found.boxes * np.tile(np.divide(frame.shape[1::-1], self._size), 2), found.scores

    def look_at(self, frames: Sequence[np.ndarray]) -> None:
        """Takes the empty scene from another of the camera's videos, whose light may differ."""
        self._ground = scaled(_median(frames), self._size).astype(np.float32)

    def __call__(self, frame: np.ndarray) -> tuple[SegmentationResult, np.ndarray]:
        """Returns the objects in the next frame, and for each number from 1 a box that takes in its hidden parts."""
        small, size = scaled(as_rgb(frame), self._size), frame.shape[1::-1]
        gain = gain_of(small, self._ground)
        found = self._detector(small, (self._ground * gain).clip(0, 255).astype(np.uint8))
        is_empty = ndimage.maximum_filter(found.owners, 3).repeat(_lessons.STRIDE, 0).repeat(_lessons.STRIDE, 1) == 0
        self._ground += np.sign(small - self._ground) * (np.float32(_GROUND_RATE) * is_empty[..., None])

        owners = np.asarray(Image.fromarray(found.owners).resize((size[0], size[1]), Image.Resampling.NEAREST))
        inside = np.asarray(Image.fromarray(found.inside).resize((size[0], size[1]), Image.Resampling.BILINEAR)) > 0
        boxes = found.boxes + np.hstack([-found.boxes[:, 2:] * _MARGIN, 2 * found.boxes[:, 2:] * _MARGIN])
        result = SegmentationResult.from_labels(frame, owners * inside, found.scores)
        return result, boxes * np.tile(np.divide(size, self._size), 2)

    def to_bytes(self) -> bytes:
        file, weights = io.BytesIO(), self._detector.network.get_weights()
        np.savez_compressed(file, *weights, ground=self._ground.astype(np.uint8), format=_FORMAT)
        return file.getvalue()

    @classmethod
    def read(cls, path: Path) -> Self:
        detector = Detector()
        try:
            with np.load(path) as stored:
                if stored["format"] != _FORMAT:
                    raise UserError(f"{path}: is from a later release. Upgrade Objectwise.")
                detector.network.set_weights([stored[f"arr_{x}"] for x in range(len(detector.network.weights))])
                return cls(detector, stored["ground"])
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise UserError(f"{path}: is not a camera.npz that `predict` wrote. Give that, or leave it out.") from error


def _median(frames: Sequence[np.ndarray]) -> np.ndarray:
    return np.sort(np.stack(frames, axis=-1), kind="stable")[..., len(frames) // 2]


def _emptied(frame: np.ndarray, blobs: np.ndarray, ground: np.ndarray, side: float) -> np.ndarray:
    """Covers what may be an object with the ground. Smaller changes stay, so that they are learned to be none."""
    is_large = np.bincount(blobs.ravel()) > 0.04 * side**2
    is_large[0] = False
    return np.where(ndimage.maximum_filter(is_large[blobs], int(0.35 * side) + 1)[..., None], ground, frame)
