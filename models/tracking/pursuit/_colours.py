"""Histograms of an object's colours and of those around it, after Bertinetto et al., "Staple", 2016."""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.pursuit import _view

_LEVELS = 12  # Of each channel.
SHAPE = (_LEVELS**3, 2)  # The object's, and its surroundings'.
_CELLS = _view.SIDE // 2
_OFFSETS = ((np.arange(_CELLS) + 0.5) / _CELLS - 0.5).astype(np.float32) * _view.EXTENT
_CELLS_A_SIZE = _CELLS / _view.EXTENT
_SURELY_INSIDE, _SURELY_OUTSIDE = 0.85, 1.05  # In box sizes.
_UNSEEN = 1e-5  # Added to the counts, so that a new colour has a probability of a third.


def binned(pixels: tf.Tensor) -> tf.Tensor:
    """Returns each colour's bin, at half the view's resolution."""
    levels = tf.cast(tf.nn.avg_pool2d(pixels, 2, 2, "VALID") * (_LEVELS * 255 / 256), tf.int32)
    return tf.reduce_sum(tf.clip_by_value(levels, 0, _LEVELS - 1) * [_LEVELS**2, _LEVELS, 1], axis=-1)


def histograms(bins: tf.Tensor, shown: tf.Tensor, still: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
    """Cells that stay `still` while the object moves are not its own."""
    inside, not_outside = (_view.outer(covered(offset, size)) for size in (_SURELY_INSIDE, _SURELY_OUTSIDE))
    weights = tf.stack([inside * (1 - 0.9 * still), 1 - not_outside], axis=-1) * shown[..., None]
    count = tf.shape(bins)[0]
    weights /= tf.reduce_sum(weights, (1, 2), keepdims=True) + 1e-6
    own_bins = bins + SHAPE[0] * tf.range(count)[:, None, None]
    return tf.reshape(tf.math.unsorted_segment_sum(weights, own_bins, SHAPE[0] * count), (-1, *SHAPE))


def foreground(bins: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Returns the probability that each cell shows the object, given the `known` histograms."""
    return tf.gather((known[..., 0] + _UNSEEN) / (tf.reduce_sum(known, axis=-1) + 3 * _UNSEEN), bins, batch_dims=1)


def box_means(probabilities: tf.Tensor, offsets: np.ndarray) -> tf.Tensor:
    """Returns the mean probability in a box at each pair of `offsets`, [N,n,n]."""
    weights = covered(offsets, 1.0)
    weights /= tf.reduce_sum(weights, axis=-1, keepdims=True)
    return tf.einsum("ih,nhw,jw->nij", weights, probabilities, weights)


def centroid(probabilities: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
    """Returns the middle of the object's colours, in and just around the box at `offset`."""
    weights = _view.outer(covered(offset, 1.1)) * tf.square(probabilities)
    sums = tf.stack([tf.reduce_sum(weights * x, (1, 2)) for x in (_OFFSETS, _OFFSETS[:, None])], axis=-1)
    return sums / (tf.reduce_sum(weights, (1, 2))[:, None] + 1e-6)


def spread(probabilities: tf.Tensor, offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the logarithm of how widely the object's colours lie along each axis, and how clearly they stand out."""
    near, around = (_view.outer(covered(offset, size)) for size in (1.3, 1.7))
    sure = tf.nn.relu(2 * probabilities - 1)
    weights = near * sure + 1e-6 * near
    profiles = tf.stack([tf.reduce_sum(weights, 1), tf.reduce_sum(weights, 2)], axis=1)
    profiles /= tf.reduce_sum(profiles, -1, keepdims=True)
    distances = _OFFSETS - tf.reduce_sum(profiles * _OFFSETS, -1, keepdims=True)
    inside, outside = (
        tf.reduce_sum(x * sure, (1, 2)) / (tf.reduce_sum(x, (1, 2)) + 1e-6) for x in (near, around - near)
    )
    clarity = tf.nn.relu(1 - 4 * outside / (inside + 1e-3)) * tf.minimum(inside / 0.1, 1.0)
    return tf.math.log(tf.reduce_sum(profiles * tf.square(distances), -1) + 1e-3) / 2, clarity


def covered(offset: tf.Tensor, size: float) -> tf.Tensor:
    """Returns the share of each cell that a box covers along an axis."""
    return tf.clip_by_value((size / 2 - tf.abs(_OFFSETS - offset[..., None])) * _CELLS_A_SIZE + 0.5, 0.0, 1.0)
