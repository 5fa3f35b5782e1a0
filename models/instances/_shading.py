"""Tells uneven light from large objects. Shrunk far enough, the bright middle of an empty field looks like one."""

import numpy as np
import tensorflow as tf

_SIDE, _DEGREE = 16, 4
_SMOOTH = 0.04  # The share of a thumbnail's variance that a polynomial may leave, if it shows nothing but shading.
_SHOWS = 0.015  # The share of a picture that an object must cover to be sure to show in the thumbnail.
_TERMS = np.polynomial.legendre.legvander(np.linspace(-1, 1, _SIDE), _DEGREE).T
_SURFACES = [np.outer(_TERMS[y], _TERMS[x]).ravel() for y in range(_DEGREE + 1) for x in range(_DEGREE + 1 - y)]
_BASIS = np.linalg.qr(np.transpose(_SURFACES))[0].astype(np.float32)


def largest_share(picture: tf.Tensor) -> tf.Tensor:
    """Returns the share of a picture [H,W,C] that one of its objects can cover."""
    thumbnail = tf.reshape(tf.image.resize(picture, (_SIDE, _SIDE), "area"), (_SIDE**2, -1))
    thumbnail -= tf.reduce_mean(thumbnail, axis=0)
    explained = tf.reduce_sum(tf.matmul(_BASIS.T, thumbnail) ** 2)
    return tf.where(explained >= (1 - _SMOOTH) * tf.reduce_sum(thumbnail**2), _SHOWS, 1.0)
