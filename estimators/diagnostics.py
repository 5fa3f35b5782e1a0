"""Measures of a model, of its inference network, and of a gradient estimator."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from objectwise.estimators.weights import as_float, by_particle, log_total, shares


class Evidence(NamedTuple):
    """How well a model explains each example. `log_likelihood` less `elbo` estimates KL(q ‖ posterior)."""

    log_likelihood: tf.Tensor
    elbo: tf.Tensor
    effective_sample_size: tf.Tensor


def effective_sample_size(log_weights: tf.Tensor) -> tf.Tensor:
    """Returns how many unweighted particles these are worth: from 1 to K, or 0 if every weight is 0.

    Example:
        >>> float(effective_sample_size([7.0, 7.0, -1e4]))
        2.0
    """
    (log_weights,) = by_particle(log_weights=log_weights)
    return tf.math.reciprocal_no_nan(tf.reduce_sum(tf.square(shares(log_weights)), axis=0))


def evidence(
    draw_log_weights: Callable[[int, tf.Tensor], tf.Tensor], particles: int = 5000, at_once: int = 250
) -> Evidence:
    """Estimates log p(x) by the IWAE bound, with only `at_once` particles in memory at a time. It has no gradient.

    Args:
        draw_log_weights: maps a count and the int32 number of the call to new log-weights [count, ...]. With
            stateless noise, that number must be part of the seed.
        particles: how many to draw in all.
        at_once: the largest count.
    """
    if particles < 1 or at_once < 1:
        raise ValueError(f"particles and at_once must be at least 1, not {particles} and {at_once}.")

    def summarise(count: int, call: tf.Tensor) -> Evidence:
        (log_weights,) = by_particle(log_weights=tf.stop_gradient(draw_log_weights(count, call)))
        return Evidence(log_total(log_weights), tf.reduce_sum(log_weights, 0), effective_sample_size(log_weights))

    def add_more(call: tf.Tensor, old: Evidence) -> tuple[tf.Tensor, Evidence]:
        new = summarise(at_once, call)
        totals = tf.stack([old.log_likelihood, new.log_likelihood])
        sizes = tf.stack([old.effective_sample_size, new.effective_sample_size])
        squares = tf.reduce_sum(tf.math.divide_no_nan(tf.square(shares(totals)), sizes), axis=0)
        return call + 1, Evidence(log_total(totals), old.elbo + new.elbo, tf.math.reciprocal_no_nan(squares))

    more_calls, rest = divmod(particles - 1, at_once)
    sums = summarise(rest + 1, tf.constant(0))
    if more_calls:
        start = (tf.constant(1), sums)
        _, sums = tf.while_loop(lambda call, _: call <= more_calls, add_more, start, parallel_iterations=1)
    log_count = tf.math.log(tf.cast(particles, sums.elbo.dtype))
    return Evidence(sums.log_likelihood - log_count, sums.elbo / particles, sums.effective_sample_size)


def signal_to_noise(gradients: tf.Tensor, mean: tf.Tensor | None = None) -> tf.Tensor:
    """Returns |mean| / standard deviation for each parameter, from N independent estimates [N, ...].

    Their own mean cannot show a ratio below about 1/√N. For a lower one, give a `mean` that is known better.

    Example:
        >>> signal_to_noise([[1.0], [2.0], [3.0]]).numpy().tolist()
        [2.0]
    """
    gradients, mean = _estimates_and_mean(gradients, mean)
    squares = tf.reduce_sum(tf.square(gradients - tf.reduce_mean(gradients, axis=0)), axis=0)
    deviation = tf.sqrt(squares / tf.cast(tf.shape(gradients)[0] - 1, gradients.dtype))
    return tf.math.xdivy(tf.abs(mean), deviation)


def directional_signal_to_noise(gradients: tf.Tensor, mean: tf.Tensor | None = None) -> tf.Tensor:
    """Returns, for each of N estimates [N, ...], its length along `mean` over its length across it: [N].

    Their average is the directional ratio of Rainforth et al., 2018. `mean` may be any target direction.
    """
    gradients, mean = _estimates_and_mean(gradients, mean)
    rows, direction = tf.reshape(gradients, (tf.shape(gradients)[0], -1)), tf.reshape(mean, (-1,))
    direction = tf.math.divide_no_nan(direction, tf.norm(direction))
    along = tf.linalg.matvec(rows, direction)
    return tf.math.xdivy(tf.abs(along), tf.norm(rows - along[:, None] * direction, axis=1))


def _estimates_and_mean(gradients: tf.Tensor, mean: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    gradients = as_float(gradients)
    if gradients.shape.rank == 0 or gradients.shape[0] in (0, 1):
        raise ValueError(f"gradients needs at least 2 estimates on its first axis, not shape {gradients.shape}.")
    return gradients, tf.reduce_mean(gradients, axis=0) if mean is None else tf.cast(mean, gradients.dtype)
