"""Objects that the frame's edge cuts off in their first box. Boxes are rows, [N,4]."""

import tensorflow as tf

_TOUCHING = 0.15  # A gap to the edge, in the box's sizes.
_THINNEST = 0.33  # Few whole objects have a side shorter than this share of the other.


def touched(boxes: tf.Tensor, frame_size: tf.Tensor) -> tf.Tensor:
    """Returns [N,2]: -1 at the left or the top, 1 at the right or the bottom, and 0 at neither or both."""
    corner, size = boxes[:, :2], boxes[:, 2:]
    before, after = (tf.cast(gap < _TOUCHING * size, tf.float32) for gap in (corner, frame_size - corner - size))
    return after - before


def unseen_part(boxes: tf.Tensor, frame_size: tf.Tensor) -> tf.Tensor:
    """Guesses how far a sliver goes on past the edge, in pixels [N,2]. It is negative at the left and the top."""
    return touched(boxes, frame_size) * tf.nn.relu(_THINNEST * boxes[:, :1:-1] - boxes[:, 2:])


def extended(boxes: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
    return boxes + tf.concat([tf.minimum(part, 0.0), tf.abs(part)], axis=-1)


def still_unseen(boxes: tf.Tensor, part: tf.Tensor, frame_size: tf.Tensor) -> tf.Tensor:
    """Returns what is left of that `part` as the extended `boxes` come into the frame."""
    corner, size = boxes[:, :2], boxes[:, 2:]
    outside = tf.clip_by_value(tf.where(part < 0, -corner, corner + size - frame_size), 0.0, 0.95 * size)
    return tf.sign(part) * tf.minimum(tf.abs(part), outside)


def trimmed(boxes: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
    return boxes - tf.concat([tf.minimum(part, 0.0), tf.abs(part)], axis=-1)
