"""Coordinates and their Fourier features. All are float32, whatever the precision policy."""

import math
from collections.abc import Sequence

from keras import ops

from objectwise.layers.common import Tensor


def pixel_grid(height: Tensor, width: Tensor) -> Tensor:
    """Returns the (row, column) of every pixel, in reading order: [height * width, 2]."""
    rows, columns = ops.meshgrid(ops.arange(height, dtype="int32"), ops.arange(width, dtype="int32"), indexing="ij")
    return ops.cast(ops.reshape(ops.stack([rows, columns], axis=-1), (-1, 2)), "float32")


def centred_grid(height: Tensor, width: Tensor) -> Tensor:
    """Returns `pixel_grid` measured from the middle of the image."""
    return pixel_grid(height, width) - ops.cast(ops.stack([height, width]) - 1, "float32") / 2


def unit_grid(height: Tensor, width: Tensor) -> Tensor:
    """Returns (row, column) running from 0 to 1: [height, width, 2]."""
    last = ops.cast(ops.maximum(ops.stack([height, width]) - 1, 1), "float32")
    return ops.reshape(pixel_grid(height, width) / last, (height, width, 2))


def waves(offsets: Tensor, periods: Sequence[float], diagonals: bool = False) -> Tensor:
    """Returns sines and cosines of offsets [..., 2]: 4 features a period, or 8 with the diagonals."""
    directions = [(1, 0), (0, 1), (1, 1), (1, -1)] if diagonals else [(1, 0), (0, 1)]
    frequencies = [[2 * math.pi * d[axis] / period for period in periods for d in directions] for axis in (0, 1)]
    phase = ops.matmul(offsets, ops.convert_to_tensor(frequencies, "float32"))
    return ops.concatenate([ops.sin(phase), ops.cos(phase)], axis=-1)
