"""First masks that are compact spots. Clusters that start apart need not learn to break their symmetry."""

import math
from typing import Any

import tensorflow as tf

from objectwise.layers.geometry import centred_grid, squared_distances
from objectwise.layers.loops import scan
from objectwise.models.core.noise import choose


def bright_places(brightness: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Draws a bright pixel of [B,H,W], far from the earlier ones, for each column of `uniform`. Returns [B,K,2]."""
    points = centred_grid(*brightness.shape[1:])
    logits = 4 * tf.math.log(tf.reshape(tf.nn.relu(brightness), (-1, math.prod(brightness.shape[1:]))) + 1e-4)

    def draw(column: Any, nearest: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        preference = 0.0 if nearest is None else 3 * tf.math.log(1 + nearest)
        place = tf.gather(points, choose(logits + preference, tf.gather(uniform, column, axis=1)))
        distances = squared_distances(place[:, None], points)[:, 0]
        return distances if nearest is None else tf.minimum(nearest, distances), place

    return scan(draw, None, uniform.shape[1])[1]


def spots(centres: tf.Tensor, size: tuple[int, ...], radius: float) -> tf.Tensor:
    """Returns the logits [B,K,H*W] of Gaussian spots."""
    return -0.5 * squared_distances(centres, centred_grid(*size[:2])) / radius**2
