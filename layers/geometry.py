"""Coordinates and their Fourier features. All are float32, whatever the precision policy."""

import math
from collections.abc import Sequence

from keras import ops

from objectwise.layers.common import Tensor

_PERIODS = (3.14, 1.4, 0.7, 5 / 17)  # In object widths, from an object's outline down to its texture.
OFFSET_FEATURES, OUTLINE_FEATURES = 2 + 4 * len(_PERIODS), 8 * len(_PERIODS[:-1])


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


def project_offsets(points: Tensor, centres: Tensor, kernel: Tensor, bias: Tensor = 0.0) -> Tensor:
    """Describes where points [B,P,2] lie from centres [B,K,2], in object widths, and projects that: [B,K,P,H].

    The description is three times the offset, and its `waves`. `kernel` is [OFFSET_FEATURES,H], and `bias` is [B,K,H].
    Shifting a wave only mixes its sine and cosine, so each slot turns the kernel, and no offset is ever formed.
    """
    kernel = ops.cast(kernel, "float32")
    linear, (of_sines, of_cosines) = 3 * kernel[:2], ops.split(kernel[2:], 2)
    sines, cosines = ops.split(waves(centres, _PERIODS)[..., None], 2, axis=2)
    turned = [cosines * of_sines + sines * of_cosines, cosines * of_cosines - sines * of_sines]
    constant = (ops.cast(bias, "float32") - ops.matmul(centres, linear))[:, :, None]
    own = ops.concatenate([ops.zeros_like(constant) + linear, *turned, constant], axis=2)
    features = ops.concatenate([points, waves(points, _PERIODS), ops.ones_like(points[..., :1])], axis=-1)
    return ops.matmul(features[:, None], own)


def outline_moments(weights: Tensor, points: Tensor, centres: Tensor) -> Tensor:
    """Describes the shapes of masks [B,K,P] that sum to 1, by their offsets' mean waves: [B,K,OUTLINE_FEATURES]."""
    sines, cosines = ops.split(ops.matmul(weights, waves(points, _PERIODS[:-1], diagonals=True)), 2, axis=-1)
    by_sines, by_cosines = ops.split(waves(centres, _PERIODS[:-1], diagonals=True), 2, axis=-1)
    return 3 * ops.concatenate([sines * by_cosines - cosines * by_sines, cosines * by_cosines + sines * by_sines], -1)


def squared_distances(centres: Tensor, points: Tensor) -> Tensor:
    """Returns [B,K,P], from centres [B,K,2] and points [B,P,2] or [P,2]."""
    rows, columns = (points[..., None, :, axis] - centres[..., axis, None] for axis in (0, 1))
    return ops.square(rows) + ops.square(columns)
