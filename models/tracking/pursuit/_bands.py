"""An object's colours in bands from its top to its bottom, which tell it from others of the same shape."""

import numpy as np
import tensorflow as tf

from objectwise.models.tracking.pursuit import _colours, _filter

_BANDS = 6
SHAPE = (_BANDS, 3)
_MIDDLES = (np.arange(_BANDS, dtype=np.float32) + 0.5) / _BANDS - 0.5
_WIDTH = 0.7  # Of a band, in box sizes.
_TOLERANCE, _LEAST_TOLERANCE, _STRANGE_BEYOND = 1.5, 0.015, 0.06
_TIE, _BETTER_BY = 0.005, 0.02


def everywhere(pixels: tf.Tensor, foreground: tf.Tensor) -> tf.Tensor:
    """Returns the bands of a box at each of the filter's cells, [N,CELLS,CELLS,*SHAPE]."""
    colours = tf.sqrt(tf.nn.avg_pool2d(pixels, 2, 2, "VALID") + 0.01)
    weighted = tf.pad(colours, [(0, 0)] * 3 + [(0, 1)], constant_values=1) * (tf.square(foreground) + 0.01)[..., None]
    rows = _colours.covered(_filter.OFFSETS[:, None] + _MIDDLES, 1 / _BANDS) + 1e-4
    sums = tf.einsum(
        "ibh,nhjc->nijbc", rows, tf.einsum("nhwc,jw->nhjc", weighted, _colours.covered(_filter.OFFSETS, _WIDTH))
    )
    return sums[..., :3] / sums[..., 3:]


def distances(seen: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Returns how far the bands at each cell are from the `known` ones, with a cell of slack."""
    return _least_nearby(tf.reduce_mean(tf.abs(seen - known[:, None, None]), axis=(-2, -1)))


def claimed(seen: tf.Tensor, apart: tf.Tensor, others: tf.Tensor, near: tf.Tensor) -> tf.Tensor:
    """Rises to 1 where the bands of `others` [N,K,*SHAPE] that are `near` [N,K] fit better than the object's own."""
    theirs = tf.reduce_mean(tf.abs(seen[:, None] - others[:, :, None, None]), axis=(-2, -1))
    best = _least_nearby(tf.reduce_min(tf.where(near[..., None, None], theirs, 1.0), axis=1))
    return tf.clip_by_value((apart - best - _TIE) / _BETTER_BY, 0.0, 1.0)


def _least_nearby(maps: tf.Tensor) -> tf.Tensor:
    return -tf.nn.max_pool2d(-maps[..., None], 3, 1, "SAME")[..., 0]


def strangeness(apart: tf.Tensor, usual: tf.Tensor) -> tf.Tensor:
    """Is 0 for distances [N,n,n] near the `usual` one [N], and rises to 1."""
    tolerance = _TOLERANCE * usual + _LEAST_TOLERANCE
    return tf.clip_by_value((apart - tolerance[:, None, None]) / _STRANGE_BEYOND, 0.0, 1.0)
