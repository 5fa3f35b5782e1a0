"""A background whose colour changes linearly across the image, fitted so that objects do not pull it."""

import tensorflow as tf

from objectwise.models.segmentation.shared.pixels import Pixels

_TOLERANCES = (0.3, 0.15, 0.08, 0.05, 0.05)  # A pixel this far from the last fit counts a quarter in the next.


def fit_plane(pixels: Pixels) -> tf.Tensor:
    """Returns [B,3,C]: the colour at the middle, and its change with each coordinate. It reweighs least squares."""
    values, points = pixels.values, pixels.points + tf.zeros_like(pixels.values[..., :1])
    plane = tf.pad(tf.reduce_mean(values, axis=1, keepdims=True), [(0, 0), (0, 2), (0, 0)])
    for tolerance in _TOLERANCES:
        error = tf.reduce_sum(tf.square(values - draw_plane(plane, points)), axis=-1)[:, None]
        weights = tf.nn.softmax(-2 * tf.math.log1p(error / tolerance**2))  # [B,1,P]
        middle, colour = weights @ points, weights @ values
        weighted = weights * tf.linalg.matrix_transpose(points - middle)  # [B,2,P]
        spread = weighted @ (points - middle) + 1e-4 * tf.eye(2)
        # The inverse of a 2×2 matrix, without a solver.
        adjugate = tf.linalg.trace(spread)[:, None, None] * tf.eye(2) - spread
        slopes = adjugate @ (weighted @ values) / (adjugate @ spread)[:, :1, :1]
        plane = tf.concat([colour - middle @ slopes, slopes], axis=1)
    return plane


def draw_plane(plane: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """Returns its colours [B,P,C]."""
    return plane[:, :1] + points @ plane[:, 1:]
