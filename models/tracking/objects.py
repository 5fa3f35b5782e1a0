"""Small steps that all trackers take with their objects, which are [B,K,...]."""

from collections.abc import Callable
from typing import Any, TypeVar

import keras
import tensorflow as tf

from objectwise.models.core.boxes import centres

_GOLDEN_ANGLE, _PLASTIC_STEP = 2.4, 0.755  # Steps that never repeat, and so cover a disc evenly.
_Rows = TypeVar("_Rows")


def given_boxes(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the boxes with a harmless one in place of each that is no object, and [B,K,1], which is 0 for those."""
    boxes = tf.cast(boxes, tf.float32)
    given = tf.reduce_all(tf.math.is_finite(boxes), -1, True) & tf.reduce_all(boxes[..., 2:] > 0, -1, True)
    return tf.where(given, boxes, 1.0), tf.cast(given, tf.float32)


def frame_size(frame: tf.Tensor) -> tf.Tensor:
    """Returns the width and height of frames [B,H,W,3]."""
    return tf.cast(tf.shape(frame)[2:0:-1], tf.float32)


def spiral(count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the direction [...,2] of a search's look number `count` [...,1], and its distance from 0 to 1."""
    return tf.concat([tf.cos(_GOLDEN_ANGLE * count), tf.sin(_GOLDEN_ANGLE * count)], axis=-1), count * _PLASTIC_STEP % 1


def evenly_over_a_square(count: tf.Tensor) -> tf.Tensor:
    """Returns the place [...,2], from 0 to 1, of a search's look number `count` [...,1]."""
    return count * (0.7548777, 0.5698403) % 1


def for_some(chosen: tf.Tensor, change: Callable[..., _Rows], rows: _Rows, *context: Any) -> _Rows:
    """Returns `rows` with `change(rows, *context)` in the `chosen` ones. The others cost nothing."""
    indices = tf.where(chosen)

    def changed() -> _Rows:
        new = change(*tf.nest.map_structure(lambda x: tf.gather_nd(x, indices), (rows, *context)))
        return tf.nest.map_structure(lambda old, x: tf.tensor_scatter_nd_update(old, indices, x), rows, new)

    return tf.cond(tf.size(indices) > 0, changed, lambda: rows)


def as_rows(by_object: tf.Tensor) -> tf.Tensor:
    """[B,K,...] to [B*K,...]."""
    batch, count = keras.ops.shape(by_object)[:2]
    return tf.reshape(by_object, (batch * count, *by_object.shape[2:]))


def by_object(rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """[B*K,...] to [B,K,...]."""
    return tf.reshape(rows, (*keras.ops.shape(like)[:2], *rows.shape[1:]))


def videos_of(by_objects: tf.Tensor) -> tf.Tensor:
    """Returns which example of the batch each row is of."""
    return tf.repeat(tf.range(tf.shape(by_objects)[0]), tf.shape(by_objects)[1])


def place_in(frame: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """Returns the centres of boxes [...,4] within ±2, and their sizes as shares of the frame's."""
    return tf.concat([4 * centres(boxes) / frame_size(frame) - 2, boxes[..., 2:] / frame_size(frame)], axis=-1)
