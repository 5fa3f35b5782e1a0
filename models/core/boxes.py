"""Boxes [...,4] as x, y, width and height."""

import tensorflow as tf


def centres(boxes: tf.Tensor) -> tf.Tensor:
    return boxes[..., :2] + boxes[..., 2:] / 2


def around(centre: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.concat([centre - size / 2, size], axis=-1)
