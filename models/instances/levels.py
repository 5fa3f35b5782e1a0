"""Puts pictures of any brightness and contrast on one scale."""

import tensorflow as tf

_MOST_SAMPLED_SIDE = 1024


def levels_of(image: tf.Tensor) -> tf.Tensor:
    """Returns [B,4] for uint8 [B,H,W,1 or 3]: the mean of each of three colours, and their spread."""
    down, across = tf.unstack(tf.shape(image)[1:3] // _MOST_SAMPLED_SIDE + 1)
    pixels = tf.cast(tf.ensure_shape(image[:, ::down, ::across], [None] * 3 + [image.shape[-1]]), tf.float32)
    mean, variance = tf.nn.moments(pixels, axes=(1, 2))
    # One grey level more, or the steps in a smooth, empty picture would become edges.
    spread = tf.sqrt(tf.reduce_mean(variance, axis=-1, keepdims=True)) + 1
    return tf.concat([mean * tf.ones(3), spread], axis=-1)


def standardised(pixels: tf.Tensor, levels: tf.Tensor) -> tf.Tensor:
    """Returns float32 [B,H,W,3]. Far from the mean the scale is logarithmic, so dim objects show beside bright ones."""
    levels = levels[:, None, None]
    far = (tf.cast(pixels, tf.float32) - levels[..., :3]) / levels[..., 3:]
    return tf.sign(far) * tf.math.log(tf.abs(far) + tf.sqrt(far**2 + 1))  # As `tf.asinh`, which is slower.
