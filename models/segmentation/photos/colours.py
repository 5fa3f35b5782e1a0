"""Moves a rough mask to where the colours say that its object ends."""

import tensorflow as tf

_LEVELS = 10  # Of each channel.
_PLAINEST = 0.1  # The most that the colours of a plain ground differ from their mean.


def colour_odds(inside: tf.Tensor, outside: tf.Tensor, colours: tf.Tensor) -> tf.Tensor:
    """Returns how much commoner each cell's colour is on the object than off it, as a logit [h,w].

    `inside` and `outside` [h,w] weigh the cells that show each.
    """
    levels = tf.cast(tf.clip_by_value(colours * _LEVELS, 0, _LEVELS - 1), tf.int32)
    bins = tf.reduce_sum(levels * (1, _LEVELS, _LEVELS**2), axis=-1)
    on, off = (tf.math.unsorted_segment_sum(x / (tf.reduce_sum(x) + 1), bins, _LEVELS**3) for x in (inside, outside))
    return tf.gather(tf.clip_by_value(tf.math.log((on + 1e-3) / (off + 1e-3)), -3, 3), bins)


def plain_ground(inside: tf.Tensor, outside: tf.Tensor, colours: tf.Tensor) -> tf.Tensor:
    """Returns from 0 to 1 how surely each cell [h,w] is a ground of one colour, seen beside or through the object.

    It is 0 everywhere unless the ground is plain, and some of the object has another colour.
    """

    def mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return tf.tensordot(weights, values, 2) / (tf.reduce_sum(weights) + 1e-6)

    down, across = (tf.linspace(-1.0, 1.0, tf.shape(outside)[axis]) for axis in (0, 1))
    basis = tf.stack([tf.ones_like(outside), 0 * outside + down[:, None], 0 * outside + across], axis=-1)
    weights, distances = outside, tf.zeros_like(outside)
    for reach in (0.15, 0.08, 0.05):  # Closes in on the commonest colour, which may change evenly as a sky's does.
        sums = tf.tensordot(basis * weights[..., None], tf.concat([basis, colours], axis=-1), ([0, 1], [0, 1]))
        plane = tf.linalg.solve(sums[:, :3] + tf.linalg.diag([1e-3, 1.0, 1.0]), sums[:, 3:])
        distances = tf.norm(colours - tf.tensordot(basis, plane, 1), axis=-1)
        weights = outside / (1 + (distances / reach) ** 4)
    tolerance = tf.minimum(0.015 + 2.5 * mean(distances, weights), _PLAINEST)
    is_ground = tf.sigmoid(8 * (1 - distances / tolerance))
    is_plain = tf.clip_by_value((mean(is_ground, outside) - 0.6) / 0.2, 0, 1)
    stands_out = tf.clip_by_value(mean(tf.cast(distances > 2 * _PLAINEST, tf.float32), inside) / 0.03, 0, 1)
    return is_ground * is_plain * stands_out
