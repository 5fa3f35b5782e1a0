"""Log-probabilities and divergences that several families use."""

import math
from typing import Any

import tensorflow as tf

_LOG_SCALE_RANGE = 3.0  # A learned scale stays within a factor of 20 of its first value.


def cross_entropy(logits: tf.Tensor, pixels: tf.Tensor | float) -> tf.Tensor:
    """Written without log1p, which XLA computes one number at a time on a CPU."""
    size = tf.abs(logits)
    return size / 2 + tf.math.log(1 + tf.exp(-size)) + (0.5 - pixels) * logits


def bernoulli_log_prob(logits: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
    """Returns the sum over the last axis."""
    return -tf.reduce_sum(cross_entropy(logits, bits), axis=-1)


def normal_log_prob(values: tf.Tensor, mean: Any, scale: Any) -> tf.Tensor:
    """Returns the sum over the last axis. Each TFP distribution would add to the tracing of a long loop's body."""
    return tf.reduce_sum(-0.5 * tf.square((values - mean) / scale) - tf.math.log(scale * math.sqrt(2 * math.pi)), -1)


def kl_from_prior(mean: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Returns the KL divergence of each Gaussian latent from the standard normal, in nats."""
    log_scale = tf.math.log(scale)
    return 0.5 * (tf.square(mean) + tf.math.expm1(2 * log_scale)) - log_scale


def mean_and_scale(outputs: tf.Tensor, first_scale: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits a network's outputs into a Gaussian's mean, and a scale that outputs of 0 make `first_scale`."""
    mean, raw = tf.split(tf.cast(outputs, tf.float32), 2, axis=-1)
    return mean, first_scale * tf.exp(_LOG_SCALE_RANGE * tf.tanh(raw / _LOG_SCALE_RANGE))


def sample_bernoulli(logit: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """Returns 0 or 1 from standard normal noise. Noise of 0 gives the likelier value."""
    return tf.cast(tf.sigmoid(logit) > as_uniform(noise), tf.float32)


def as_uniform(noise: tf.Tensor) -> tf.Tensor:
    """Turns standard normal noise into uniform noise from 0 to 1."""
    return (1 + tf.math.erf(noise / math.sqrt(2))) / 2
