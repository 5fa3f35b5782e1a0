"""Describes objects by their colours from top to bottom, which tell look-alikes apart better than a backbone does."""

from collections.abc import Sequence

import numpy as np

from objectwise.runner.reporting.found_object import FoundObject

_BANDS, _ROWS, _COLUMNS = 4, 6, 10  # Samples: `_ROWS` in each band.
_LEVELS = np.array([5, 4, 4])  # Of brightness, and of two differences between channels.
_OPPONENTS = np.array([[0.3, 0.59, 0.11], [2.0, -2.0, 0.0], [-1.0, -1.0, 2.0]]).T / 255


def looks_of(image: np.ndarray, objects: Sequence[FoundObject]) -> np.ndarray:
    """Returns [N,D]. The cosine of two rows is Bhattacharyya's overlap of their histograms."""
    boxes = np.reshape([found.box for found in objects], (-1, 4, 1))
    down, across = ((np.arange(count) + 0.5) / count for count in (_BANDS * _ROWS, _COLUMNS))
    rows = np.clip(boxes[:, 1] + down * boxes[:, 3], 0, image.shape[0] - 1).astype(int)
    columns = np.clip(boxes[:, 0] + (0.2 + 0.6 * across) * boxes[:, 2], 0, image.shape[1] - 1).astype(int)
    pixels = image[rows[:, :, None], columns[:, None]]
    colours = np.broadcast_to(pixels, (*pixels.shape[:3], 3)) @ _OPPONENTS
    levels = np.clip([np.sqrt(colours[..., 0]), 0.5 + colours[..., 1], 0.5 + colours[..., 2]], 0, 1)
    near = [
        np.maximum(1 - np.abs(level.reshape(-1, _BANDS, _ROWS * _COLUMNS, 1) * (count - 1) - np.arange(count)), 0)
        for level, count in zip(levels, _LEVELS, strict=True)
    ]
    hues = (near[1][..., None] * near[2][..., None, :]).reshape(*near[0].shape[:3], _LEVELS[1:].prod())
    return np.sqrt(near[0].swapaxes(2, 3) @ hues).reshape(len(boxes), _BANDS * _LEVELS.prod())
