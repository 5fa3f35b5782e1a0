"""Reweighted wake-sleep. The model follows the IWAE bound, and the inference network lowers KL(posterior ‖ q).

No gradient may pass through a particle: wrap continuous samples in `tf.stop_gradient`. `log_q` is over all latents.

References: Bornschein and Bengio, 2015; Le et al., "Revisiting Reweighted Wake-Sleep", 2019.
"""

import math

import tensorflow as tf

from objectwise.estimators.bounds import iwae
from objectwise.estimators.weights import as_float, by_particle, count_particles, log_total, shares, weighted_gradient


def wake_sleep(log_joint: tf.Tensor, log_q: tf.Tensor, dreamt_log_q: tf.Tensor) -> tf.Tensor:
    """WS: q learns from the model's own samples, which serves well if they resemble the data.

    `dreamt_log_q` [K, ...] is log q(z | x) for pairs that were drawn from the model.
    """
    log_joint, log_q, dreamt = by_particle(log_joint=log_joint, log_q=log_q, dreamt_log_q=dreamt_log_q)
    return _wake_model(log_joint, log_q) + weighted_gradient(1 / count_particles(dreamt), dreamt)


def wake_wake(log_joint: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor:
    """WW: q learns from its own particles by their weights. The bias falls with more particles."""
    return defensive_wake_wake(log_joint, log_q, log_joint, log_q, log_q)


def defensive_wake_wake(
    log_joint: tf.Tensor,
    log_q: tf.Tensor,
    defensive_log_joint: tf.Tensor,
    defensive_log_q: tf.Tensor,
    log_proposal: tf.Tensor,
) -> tf.Tensor:
    """δ-WW: q learns from a second set of particles, from a wider proposal, so that it can win back a lost branch.

    Args:
        log_joint, log_q: of particles from q, which train the model.
        defensive_log_joint, defensive_log_q: the same for particles drawn by `defensive_logits`.
        log_proposal: their log-probability under those logits.
    """
    log_joint, log_q = by_particle(log_joint=log_joint, log_q=log_q)
    wide_joint, wide_q, log_proposal = by_particle(
        defensive_log_joint=defensive_log_joint, defensive_log_q=defensive_log_q, log_proposal=log_proposal
    )
    return _wake_model(log_joint, log_q) + weighted_gradient(shares(wide_joint - log_proposal), wide_q)


def defensive_logits(logits: tf.Tensor, delta: float) -> tf.Tensor:
    """Returns the log-probabilities [..., C] of choosing uniformly with probability `delta`, and otherwise by `logits`.

    A category whose logit is -inf stays impossible.

    Example:
        >>> [round(p, 3) for p in tf.exp(defensive_logits([0.0, 50.0, -math.inf], delta=0.2)).numpy().tolist()]
        [0.1, 0.9, 0.0]
    """
    if not 0 <= delta <= 1:
        raise ValueError(f"delta must be from 0 to 1, not {delta}.")
    logits = as_float(logits)
    uniform = tf.where(logits == -math.inf, logits, tf.zeros_like(logits))
    parts = ((1 - delta, logits), (delta, uniform))
    return log_total(tf.stack([math.log(share) + tf.nn.log_softmax(part) for share, part in parts if share]))


def _wake_model(log_joint: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor:
    return iwae(log_joint - tf.stop_gradient(log_q))
