"""Reduces a ResNet's maps to the few channels that vary most in an object's first view."""

import numpy as np
import tensorflow as tf

_WHITENING = 0.7  # 0 keeps the principal components' variances, and 1 makes them equal.
_FLAT = 0.2  # Features whose squared length is under this are not scaled up to 1, since they may be noise.


def principal_components(maps: tf.Tensor, count: int) -> tf.Tensor:
    """Returns a projection [N,C+1,count] for maps [N,h,w,C]. Its last row is a bias, which centres them."""
    cells = _cells(maps)
    mean = tf.reduce_mean(cells, axis=1, keepdims=True)
    variances, directions = tf.linalg.eigh(tf.matmul(cells - mean, cells - mean, transpose_a=True) / cells.shape[1])
    variances = tf.nn.relu(variances[:, None, -count:])
    variances += 0.02 * tf.reduce_mean(variances, axis=-1, keepdims=True) + 1e-4
    total = tf.reduce_sum(variances ** (1 - _WHITENING), axis=-1, keepdims=True)
    kernel = directions[..., -count:] * tf.math.rsqrt(variances**_WHITENING * total)
    return tf.concat([kernel, -mean @ kernel], axis=1)


def projected(maps: tf.Tensor, projection: tf.Tensor) -> tf.Tensor:
    """Returns [N,h,w,count], with about unit length in each cell, so that contrast matters little."""
    cells = _cells(maps) @ projection[:, :-1] + projection[:, -1:]
    cells *= tf.math.rsqrt(tf.reduce_sum(tf.square(cells), axis=-1, keepdims=True) + _FLAT)
    return tf.reshape(cells, (-1, *maps.shape[1:3], projection.shape[-1]))


def doubled(maps: tf.Tensor) -> tf.Tensor:
    """Interpolates maps [N,h,h,C] onto the cells of the ResNet's level before, as planes [N,C,2h,2h]."""
    side = maps.shape[1]
    places = np.minimum(np.arange(2 * side) / 2, side - 1)
    weights = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(side))).astype(np.float32)
    return tf.einsum("ih,nhwc,jw->ncij", weights, maps, weights)


def _cells(maps: tf.Tensor) -> tf.Tensor:
    """The root evens out the long tails of ReLUs."""
    return tf.reshape(tf.sqrt(maps), (-1, maps.shape[1] * maps.shape[2], maps.shape[3]))
