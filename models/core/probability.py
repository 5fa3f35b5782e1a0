"""Log-probabilities and divergences that several families use."""

import tensorflow as tf


def cross_entropy(logits: tf.Tensor, pixels: tf.Tensor | float) -> tf.Tensor:
    """Written without log1p, which XLA computes one number at a time on a CPU."""
    size = tf.abs(logits)
    return size / 2 + tf.math.log(1 + tf.exp(-size)) + (0.5 - pixels) * logits
