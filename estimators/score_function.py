"""Unbiased gradients of the IWAE bound for latents that cannot be reparameterised."""

import math
from typing import NamedTuple

import tensorflow as tf

from objectwise.estimators.bounds import iwae
from objectwise.estimators.weights import by_particle, count_particles, finite_or_zero, log_total, weighted_gradient


class Controlled(NamedTuple):
    """A `bound` to maximise, and a `control_loss` to minimise with the variables of the control variate."""

    bound: tf.Tensor
    control_loss: tf.Tensor


def reinforce(log_weights: tf.Tensor, log_q: tf.Tensor, baseline: tf.Tensor | float = 0.0) -> tf.Tensor:
    """Rewards each particle's choices with the bound less a baseline (Williams, 1992).

    The `baseline` is a number, [...] or [K, ...]. A particle's own choices must have no effect on its entry.
    """
    log_weights, log_q = by_particle(log_weights=log_weights, log_q=log_q)
    bound, baseline = iwae(log_weights), tf.cast(baseline, log_weights.dtype)
    comparable = ~(tf.math.is_inf(bound) | tf.math.is_inf(baseline))
    return bound + weighted_gradient(tf.where(comparable, bound - baseline, tf.zeros_like(bound)), log_q)


def nvil(log_weights: tf.Tensor, log_q: tf.Tensor, baseline: tf.Tensor) -> Controlled:
    """REINFORCE with a `baseline` [...] that a network predicts from the observation (Mnih and Gregor, 2014).

    The control loss is that prediction's squared error. The authors also divide the signal by its running standard
    deviation. That is left out: it would bias the gradient, and tie each example to its batch.
    """
    bound, baseline = reinforce(log_weights, log_q, baseline), tf.convert_to_tensor(baseline)
    if not baseline.shape.is_compatible_with(bound.shape):
        raise ValueError(f"baseline must have one entry for each example, {bound.shape}, not {baseline.shape}.")
    return Controlled(bound, tf.square(finite_or_zero(tf.stop_gradient(bound) - tf.cast(baseline, bound.dtype))))


def vimco(log_weights: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor:
    """REINFORCE where a particle's baseline is the bound with its weight replaced by the others' geometric mean.

    Reference: Mnih and Rezende, "Variational Inference for Monte Carlo Objectives", 2016.
    """
    log_weights, log_q = by_particle(log_weights=log_weights, log_q=log_q)
    message = "VIMCO needs at least 2 particles, as each one's baseline is made of the others."
    if log_weights.shape[0] == 1:
        raise ValueError(message)
    if log_weights.shape[0] is None:
        tf.debugging.assert_greater(tf.shape(log_weights)[0], 1, message)
    fixed, count = tf.stop_gradient(log_weights), count_particles(log_weights)
    # The sums before and after each particle, because taking -inf out of the whole sum gives NaN.
    log_geometric_mean = sum(tf.cumsum(fixed, exclusive=True, reverse=back) for back in (False, True)) / (count - 1)
    parts = tf.stack([_log_total_of_others(fixed), log_geometric_mean])
    return reinforce(log_weights, log_q, log_total(parts) - tf.math.log(count))


def _log_total_of_others(log_weights: tf.Tensor) -> tf.Tensor:
    is_largest = tf.one_hot(tf.argmax(log_weights, axis=0), tf.shape(log_weights)[0], True, False, axis=0)
    rest = tf.where(is_largest, tf.constant(-math.inf, log_weights.dtype), log_weights)
    peak = finite_or_zero(tf.reduce_max(log_weights, axis=0))
    weights = tf.exp(log_weights - peak)
    # The largest weight stays in every other particle's sum, so their subtraction is safe.
    of_others = peak + tf.math.log(tf.reduce_sum(weights, axis=0) - weights)
    return tf.where(is_largest, log_total(rest), of_others)
