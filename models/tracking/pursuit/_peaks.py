"""Finds the peak of each of some square maps [N,n,n], between their cells."""

import tensorflow as tf


def best_cell(maps: tf.Tensor) -> tf.Tensor:
    """Returns its column and row, [N,2]."""
    side = maps.shape[-1]
    index = tf.argmax(tf.reshape(maps, (-1, side * side)), axis=-1, output_type=tf.int32)
    return tf.stack([index % side, index // side], axis=-1)


def value_at(maps: tf.Tensor, cell: tf.Tensor) -> tf.Tensor:
    return tf.gather_nd(maps, tf.clip_by_value(cell[:, ::-1], 0, maps.shape[1] - 1), batch_dims=1)


def refined(maps: tf.Tensor, cell: tf.Tensor) -> tf.Tensor:
    """Returns the top of a parabola through the cell and its two neighbours along each axis, in cells."""
    before, after = (
        tf.stack([value_at(maps, cell + move) for move in ((step, 0), (0, step))], axis=-1) for step in (-1, 1)
    )
    curvature = tf.maximum(2 * value_at(maps, cell)[:, None] - before - after, 1e-6)
    return tf.cast(cell, tf.float32) + tf.clip_by_value((after - before) / (2 * curvature), -1.0, 1.0)


def is_local_peak(maps: tf.Tensor) -> tf.Tensor:
    return maps >= tf.nn.max_pool2d(maps[..., None], 3, 1, "SAME")[..., 0]
