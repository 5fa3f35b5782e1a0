"""Poses of capsules: affine matrices [...,2,3] from a capsule's (x, y, 1) to its parent's (x, y)."""

import math

from keras import ops

from objectwise.layers.common import Tensor


def matrices(outputs: Tensor, similarity: bool = False) -> Tensor:
    """Returns poses from a network's outputs [...,6]: two scales, an angle, a shear and two shifts.

    A `similarity` uses the first scale for both axes, and no shear.

    Example:
        >>> tuple(matrices(ops.zeros((4, 6))).shape)
        (4, 2, 3)

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """
    across, down, turns, *rest = ops.unstack(ops.cast(outputs, "float32"), 6, axis=-1)
    shear, x, y = (ops.tanh(5 * value) for value in rest)
    width, height = ops.sigmoid(across) + 0.01, ops.sigmoid(across if similarity else down) + 0.01
    cos, sin, slant = ops.cos(2 * math.pi * turns), ops.sin(2 * math.pi * turns), 0 if similarity else shear * height
    top, bottom = [width * cos + slant * sin, slant * cos - width * sin, x], [height * sin, height * cos, y]
    return ops.stack([ops.stack(top, axis=-1), ops.stack(bottom, axis=-1)], axis=-2)


def compose(outer: Tensor, inner: Tensor) -> Tensor:
    """Returns the pose that applies `inner` and then `outer`. Their first axes broadcast."""
    linear = outer[..., :1] * inner[..., :1, :] + outer[..., 1:2] * inner[..., 1:, :]
    return shifted(linear, outer[..., 2])


def shifted(poses: Tensor, shifts: Tensor) -> Tensor:
    """Moves poses by (x, y) [...,2]."""
    return poses + shifts[..., None] * ops.cast(ops.arange(3) == 2, poses.dtype)
