"""Lower bounds on log p(x), for latents that are reparameterised.

References: Kingma and Welling, 2014 (ELBO); Burda, Grosse and Salakhutdinov, 2016 (IWAE); Rainforth et al.,
"Tighter Variational Bounds are Not Necessarily Better", 2018 (MIWAE, CIWAE, PIWAE); Tucker et al., 2019 (DReG).
"""

from typing import NamedTuple

import tensorflow as tf

from objectwise.estimators.weights import by_particle, count_particles, log_total, shares, weighted_gradient


class Targets(NamedTuple):
    """What to maximise with the variables of the generative `model`, and with those of the `inference` network."""

    model: tf.Tensor
    inference: tf.Tensor


def elbo(log_weights: tf.Tensor) -> tf.Tensor:
    """Returns the VAE's bound, averaged over the particles. One weight of 0 makes it -inf."""
    (log_weights,) = by_particle(log_weights=log_weights)
    return tf.reduce_mean(log_weights, axis=0)


def iwae(log_weights: tf.Tensor) -> tf.Tensor:
    """Returns the log of the mean weight, which rises towards log p(x) with more particles.

    Example:
        >>> round(float(tf.exp(iwae(tf.math.log([1.0, 3.0])))), 3)
        2.0
    """
    (log_weights,) = by_particle(log_weights=log_weights)
    return log_total(log_weights) - tf.math.log(count_particles(log_weights))


def miwae(log_weights: tf.Tensor, groups: int) -> tf.Tensor:
    """Returns the mean IWAE bound of M = `groups` equal parts of the particles: IWAE for 1, and the ELBO for K."""
    (log_weights,) = by_particle(log_weights=log_weights)
    if groups < 1 or (log_weights.shape[0] or 0) % groups:
        raise ValueError(f"groups must divide the {log_weights.shape[0]} particles evenly, which {groups} does not.")
    return elbo(iwae(tf.stack(tf.split(log_weights, groups), axis=1)))


def ciwae(log_weights: tf.Tensor, beta: float) -> tf.Tensor:
    """Returns `beta` times the ELBO, plus the rest times the IWAE bound."""
    if not 0 <= beta <= 1:
        raise ValueError(f"beta must be from 0 to 1, not {beta}.")
    # A part with no share is left out, because 0 times -inf is NaN.
    return tf.add_n([share * bound(log_weights) for share, bound in ((beta, elbo), (1 - beta, iwae)) if share])


def piwae(log_weights: tf.Tensor, groups: int) -> Targets:
    """Returns IWAE for the model, and `miwae` of the same weights in so many `groups` for the inference network."""
    return Targets(iwae(log_weights), miwae(log_weights, groups))


def dreg(log_weights: tf.Tensor, log_q: tf.Tensor) -> Targets:
    """Returns the IWAE bound twice. The inference network's has the doubly reparameterised gradient.

    That has the same mean as IWAE's own, but its signal-to-noise ratio does not fall with more particles.

    Args:
        log_weights: of reparameterised particles z.
        log_q: `q.log_prob(tf.stop_gradient(z))`. Its gradient is the noisy part, which is taken out.
    """
    log_weights, log_q = by_particle(log_weights=log_weights, log_q=log_q)
    bound = iwae(log_weights)
    through_particles = weighted_gradient(tf.square(shares(log_weights)), log_weights + log_q)
    return Targets(bound, tf.stop_gradient(bound) + through_particles)
