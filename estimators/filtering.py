"""The filtering variational objective (FIVO), one time step at a time.

Reference: Maddison et al., "Filtering Variational Objectives", 2017.
"""

from typing import NamedTuple

import tensorflow as tf

from objectwise.estimators.diagnostics import effective_sample_size
from objectwise.estimators.weights import by_particle, count_particles, log_total, shares


class Filtered(NamedTuple):
    """What one step of `fivo_step` gives.

    Attributes:
        increment: [...]. Those of all steps sum to the bound.
        log_shares: [K, ...], for the next step.
        ancestors: int32 [K, ...], the particle whose state each goes on from.
    """

    increment: tf.Tensor
    log_shares: tf.Tensor
    ancestors: tf.Tensor


def fivo_step(log_shares: tf.Tensor, log_weights: tf.Tensor, uniform: tf.Tensor) -> Filtered:
    """Weighs the particles by one more step, and resamples them where they are worth under half their number.

    As in Maddison et al. (2017), the gradient leaves out the resampling's own term, so it is biased.

    Args:
        log_shares: the particles' normalised log-weights so far, which start at -log K.
        log_weights: log p(x, z | past) - log q(z | x, past), of this step alone.
        uniform: [...], for systematic resampling.
    """
    log_shares, log_weights = by_particle(log_shares=log_shares, log_weights=log_weights)
    updated, count = log_shares + log_weights, count_particles(log_shares)
    increment, edges = log_total(updated), tf.cumsum(shares(updated), axis=0)
    own = tf.cumsum(tf.ones_like(updated), axis=0, exclusive=True)
    drawn = tf.reduce_sum(tf.cast(edges[:-1, None] <= (own + uniform) / count, updated.dtype), axis=0)
    thin = effective_sample_size(updated) < count / 2
    ancestors = tf.cast(tf.where(thin, drawn, own), tf.int32)
    return Filtered(increment, tf.where(thin, -tf.math.log(count), updated - increment), ancestors)
