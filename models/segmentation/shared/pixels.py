"""Images as lists of pixels, so that a pointwise decoder can be trained on a sample of them."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.layers.geometry import centred_grid


class Pixels(NamedTuple):
    values: tf.Tensor  # [B,P,C]
    points: tf.Tensor  # [B,P,2] or [1,P,2]: (row, column) from the middle of the image, in object widths.


def grid_points(size: tuple[int, ...], object_size: float) -> tf.Tensor:
    return centred_grid(*size[:2])[None] / object_size


def all_pixels(image: tf.Tensor, object_size: float = 1.0) -> Pixels:
    _, height, width, channels = image.shape
    return Pixels(tf.reshape(image, (-1, height * width, channels)), grid_points((height, width), object_size))


def spread_sample(total: int, uniform: tf.Tensor) -> tf.Tensor:
    """Returns indices [B,P] below `total`. One from each of P equal stretches varies less than a free sample."""
    count = uniform.shape[-1]
    return tf.minimum(tf.cast((tf.range(count, dtype=tf.float32) + uniform) * (total / count), tf.int32), total - 1)


def chosen_pixels(pixels: Pixels, chosen: tf.Tensor) -> Pixels:
    """Takes indices [B,P] into `all_pixels`."""
    return Pixels(tf.gather(pixels.values, chosen, batch_dims=1), tf.gather(pixels.points[0], chosen))
