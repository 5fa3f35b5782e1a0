"""A first reading of a video: whether its camera is fixed, and some of its frames."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from objectwise.apps.default.fixed_camera._pictures import scaled
from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.runner.reporting.predicting import FrameSample
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.discovery import camera

_MOST_READ, _MOST_KEPT, _FEWEST = 3000, 80, 30  # Frames.
_PIXELS = 250_000  # Of a frame that is kept.
_MOST_DRIFT = 0.015  # Of a frame's side.


class Survey(NamedTuple):
    frames: list[np.ndarray]  # RGB, evenly spread, and perhaps smaller.
    is_fixed: bool  # Through all that was read, and that is enough to learn from.


def surveyed(frames: Iterable[np.ndarray]) -> Survey:
    """A file that breaks off is taken as far as it goes. Its second reading reports that."""
    sample, count, is_fixed = FrameSample(_MOST_KEPT), 0, True
    watched = while_fixed(camera.with_moves(itertools.islice(frames, _MOST_READ)))
    try:
        for count, (frame, _, is_fixed) in enumerate(
            progress_bar(watched, desc="surveying", unit=" frames", delay=2), 1
        ):
            if sample.wants(count - 1):
                size = np.array(frame.shape[1::-1]) * min(1, (_PIXELS / frame[..., 0].size) ** 0.5)
                sample.pictures[count - 1] = scaled(as_rgb(frame), tuple(np.maximum(size, 1).astype(int)))
            if not is_fixed:
                break
    except UserError:
        pass
    return Survey(list(sample.pictures.values()), is_fixed and count >= _FEWEST)


def while_fixed(frames: Iterable[tuple[np.ndarray, camera.Move]]) -> Iterator[tuple[np.ndarray, camera.Move, bool]]:
    """Adds whether the camera has kept its first view so far. It may tremble."""
    whole, is_fixed = np.eye(3), True
    for frame, move in frames:
        if move.matrix is not None:
            whole = np.vstack([move.matrix, (0, 0, 1)]) @ whole
        corners = np.array([[0, 0, 1], [*frame.shape[1::-1], 1]])
        is_fixed &= not move.is_cut and np.abs(corners @ whole.T - corners).max() < _MOST_DRIFT * max(frame.shape)
        yield frame, move, bool(is_fixed)


def as_rgb(frame: np.ndarray) -> np.ndarray:
    return resizing.fit(frame, (*frame.shape[:2], 3))
