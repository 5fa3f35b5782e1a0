"""Moves a rough mask to where the colours say that its object ends."""

import tensorflow as tf

_LEVELS = 10  # Of each channel.


def colour_odds(inside: tf.Tensor, outside: tf.Tensor, colours: tf.Tensor) -> tf.Tensor:
    """Returns how much commoner each cell's colour is on the object than off it, as a logit [h,w].

    `inside` and `outside` [h,w] weigh the cells that show each.
    """
    levels = tf.cast(tf.clip_by_value(colours * _LEVELS, 0, _LEVELS - 1), tf.int32)
    bins = tf.reduce_sum(levels * (1, _LEVELS, _LEVELS**2), axis=-1)
    on, off = (tf.math.unsorted_segment_sum(x / (tf.reduce_sum(x) + 1), bins, _LEVELS**3) for x in (inside, outside))
    return tf.gather(tf.clip_by_value(tf.math.log((on + 1e-3) / (off + 1e-3)), -3, 3), bins)
