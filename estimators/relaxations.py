"""Estimators for discrete latents that differentiate through a continuous stand-in for each."""

import math
from collections.abc import Callable

import tensorflow as tf

from objectwise.estimators.bounds import iwae
from objectwise.estimators.score_function import Controlled
from objectwise.estimators.weights import as_float, by_particle, finite_or_zero, shares, weighted_gradient

_MOST_SHARPNESS = 40  # Squares of exp(-sharpness) must stay within float32.


def concrete(logits: tf.Tensor, uniform: tf.Tensor, temperature: tf.Tensor | float) -> tf.Tensor:
    """Returns the logs of relaxed one-hot samples, which any of the bounds can differentiate through.

    They follow TFP's `ExpRelaxedOneHotCategorical`. The gradient is that of the relaxed model, and so is biased.

    Args:
        logits: [..., C].
        uniform: noise in [0, 1), [K, ..., C].
        temperature: near 0, the samples are nearly one-hot and their gradient is noisy.

    Example:
        >>> tf.exp(concrete([0.0, 9.0], [[0.5, 0.5]], temperature=0.1)).numpy().round(3).tolist()
        [[0.0, 1.0]]

    References: Maddison, Mnih and Teh, 2017; Jang, Gu and Poole, 2017.
    """
    if not tf.is_tensor(temperature) and not temperature > 0:
        raise ValueError(f"temperature must be positive, not {temperature}.")
    logits = as_float(logits)
    return tf.nn.log_softmax((logits + _gumbel(uniform, logits.dtype)) / tf.cast(temperature, logits.dtype))


def spike_and_exponential(logits: tf.Tensor, uniform: tf.Tensor, sharpness: float) -> tf.Tensor:
    """Returns smoothed bits from 0 to 1: exactly 0 where a bit is off, and else of density ∝ exp(sharpness · value).

    A sample is continuous in its bit's logit, so a bound can differentiate through it. Its density is not: take the
    KL divergence of the bits in closed form.

    Args:
        logits: of the bits being on, [...].
        uniform: noise in [0, 1), [K, ...].
        sharpness: β. The higher it is, the nearer the samples are to bits, and the noisier their gradient.

    Example:
        >>> [round(float(x), 2) for x in spike_and_exponential([-9.0, 9.0], [[0.5, 0.5]], sharpness=10.0)[0]]
        [0.0, 0.93]

    Reference: Rolfe, "Discrete Variational Autoencoders", 2017.
    """
    on, off, uniform = _bit_chances(logits, uniform, sharpness)
    above = tf.nn.relu(uniform - off) / on  # The quantile within the exponential part.
    return tf.where(above > 0, 1 + tf.math.log(above + (1 - above) * math.exp(-sharpness)) / sharpness, 0)


def overlapping_exponentials(logits: tf.Tensor, uniform: tf.Tensor, sharpness: float) -> tf.Tensor:
    """Returns smoothed bits from 0 to 1, whose density falls as exp(-sharpness · distance) from the bit's value.

    `logits`, `uniform` and `sharpness` are as in `spike_and_exponential`. `overlapping_log_density` gives the samples'
    density.

    Example:
        >>> round(float(overlapping_exponentials([0.0], [[0.5]], sharpness=4.0)[0, 0]), 3)
        0.5

    Reference: Vahdat, Macready, Bian, Khoshaman and Andriyash, "DVAE++", 2018.
    """
    (on, off, uniform), far = _bit_chances(logits, uniform, sharpness), math.exp(-sharpness)
    # The CDF is a quadratic in exp(-sharpness · value). Each form of its root is precise for one sign of `linear`.
    linear = uniform * (1 - far) - off + on * far
    spread = tf.where(linear > 0, linear, -linear) + tf.sqrt(linear**2 + 4 * off * on * far)
    return -tf.math.log(tf.where(linear > 0, 2 * on * far / spread, spread / (2 * off))) / sharpness


def overlapping_log_density(logits: tf.Tensor, values: tf.Tensor, sharpness: float) -> tf.Tensor:
    """Returns the log-density of each of `values` under `overlapping_exponentials` of `logits` and `sharpness`."""
    logits, values = as_float(logits), as_float(values)
    mixed = tf.nn.softplus(logits + sharpness * (2 * values - 1)) - tf.nn.softplus(logits) - sharpness * values
    return mixed + math.log(sharpness / -math.expm1(-sharpness))


def relax(
    logits: tf.Tensor,
    uniform: tf.Tensor,
    log_joint: Callable[[tf.Tensor], tf.Tensor],
    control: Callable[[tf.Tensor], tf.Tensor],
) -> Controlled:
    """Returns the IWAE bound with RELAX's unbiased gradient, for latents that are independent given the observation.

    The control loss is the squared length of each example's gradient at its logits, where Grathwohl et al. (2018) take
    the gradient at the inference network's weights. So it needs no pass through that network, and no other example.

    Args:
        logits: finite, [B, ..., C].
        uniform: noise in [0, 1), [2, K, B, ..., C].
        log_joint: maps one-hot particles [K, B, ..., C] to log p(x, z), [K, B]. With further latents that are
            reparameterised, it also subtracts their log q.
        control: a network that maps noisy logits [K, B, ..., C] to [B].

    Reference: Grathwohl et al., "Backpropagation through the Void", 2018.
    """
    logits = as_float(logits)
    if uniform.shape[0] != 2 or len(uniform.shape) != logits.shape.rank + 2:
        raise ValueError(f"uniform must have shape [2, particles, *{logits.shape}], not {uniform.shape}.")
    fixed, latent_axes = tf.stop_gradient(logits), list(range(1, logits.shape.rank))
    free_noise, conditional_noise = tf.unstack(_gumbel(uniform, logits.dtype))
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(fixed)
        log_probs = tf.nn.log_softmax(fixed)
        noisy = log_probs + free_noise
        chosen = tf.one_hot(tf.argmax(noisy, axis=-1), logits.shape[-1], dtype=logits.dtype)
        given_choice = tf.cast(control(_given_choice(log_probs, chosen, conditional_noise)), logits.dtype)
        difference = tf.cast(control(noisy), logits.dtype) - given_choice
    through_control = tape.gradient(difference, fixed, unconnected_gradients="zero")

    log_q = tf.reduce_sum(chosen * log_probs, axis=[axis + 1 for axis in latent_axes])
    log_q, log_p = by_particle(log_q=log_q, log_joint=log_joint(chosen))
    bound = iwae(log_p - log_q)
    signal = finite_or_zero(tf.stop_gradient(bound) - given_choice) - shares(log_p - log_q)  # [K,B]
    slope = tf.einsum("kb,kb...->b...", signal, chosen - tf.exp(log_probs)) + through_control
    return Controlled(bound + weighted_gradient(slope, logits, latent_axes), tf.reduce_sum(slope**2, latent_axes))


def _bit_chances(logits: tf.Tensor, uniform: tf.Tensor, sharpness: float) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the chances of on and off, kept from 0, and the noise in their type."""
    if not 0 < sharpness <= _MOST_SHARPNESS:
        raise ValueError(f"sharpness must be above 0 and at most {_MOST_SHARPNESS}, not {sharpness}.")
    logits = tf.clip_by_value(as_float(logits), -15, 15)
    return tf.sigmoid(logits), tf.sigmoid(-logits), tf.cast(uniform, logits.dtype)


def _gumbel(uniform: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return -tf.math.log(-tf.math.log(tf.clip_by_value(tf.cast(uniform, dtype), 1e-20, 1 - 2**-24)))


def _given_choice(log_probs: tf.Tensor, chosen: tf.Tensor, gumbel: tf.Tensor) -> tf.Tensor:
    """Returns `log_probs` plus Gumbel noise, given which entry is the largest."""
    largest = tf.reduce_sum(chosen * gumbel, axis=-1, keepdims=True)
    return largest - (1 - chosen) * tf.nn.softplus(largest - log_probs - gumbel)
