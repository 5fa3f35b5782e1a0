"""Arithmetic on log-weights that stays finite when some of them are -inf."""

import math

import tensorflow as tf


def as_float(values: tf.Tensor) -> tf.Tensor:
    """Returns float64 as it is, and anything else as float32: half precision cannot tell particles apart."""
    values = tf.convert_to_tensor(values)
    return values if values.dtype == tf.float64 else tf.cast(values, tf.float32)


def by_particle(**named: tf.Tensor) -> list[tf.Tensor]:
    """Returns tensors [K, ...] of one shape and type. Broadcasting them would mix particles with examples."""
    tensors = [as_float(values) for values in named.values()]
    for name, tensor in zip(named, tensors, strict=True):
        if tensor.shape.rank == 0 or (tensor.shape.rank and tensor.shape[0] == 0):
            raise ValueError(f"{name} needs at least one particle on its first axis, not shape {tensor.shape}.")
        if not tensor.shape.is_compatible_with(tensors[0].shape):
            raise ValueError(
                f"{name} has shape {tensor.shape}, but {next(iter(named))} has {tensors[0].shape}. "
                "Sum each log-probability over its latent variables, to [particles, examples]."
            )
    return [tf.cast(tensor, tensors[0].dtype) for tensor in tensors]


def count_particles(log_weights: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.shape(log_weights)[0], log_weights.dtype)


def log_total(log_weights: tf.Tensor) -> tf.Tensor:
    """Returns the log of the weights' sum. If all are 0, it is -inf and its gradient is 0."""
    hopeless = tf.reduce_all(log_weights == -math.inf, axis=0)
    total = tf.reduce_logsumexp(tf.where(hopeless, tf.zeros_like(log_weights), log_weights), axis=0)
    return tf.where(hopeless, tf.constant(-math.inf, total.dtype), total)


def shares(log_weights: tf.Tensor) -> tf.Tensor:
    """Returns the self-normalised weights, with no gradient. If all weights are 0, so are these."""
    log_weights = tf.stop_gradient(log_weights)
    weights = tf.exp(log_weights - finite_or_zero(tf.reduce_max(log_weights, axis=0)))
    return tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=0))


def finite_or_zero(values: tf.Tensor) -> tf.Tensor:
    """Replaces infinities. NaN is a fault of the caller's, and stays."""
    return tf.where(tf.math.is_inf(values), tf.zeros_like(values), values)


def weighted_gradient(factors: tf.Tensor, values: tf.Tensor, axis: int | list[int] = 0) -> tf.Tensor:
    """Returns 0, with the gradient of the sum of `values` times constant `factors`."""
    values = finite_or_zero(values)
    return tf.reduce_sum(tf.stop_gradient(factors) * (values - tf.stop_gradient(values)), axis=axis)
