"""A mixture of Gaussians on a line, whose weights and inference network are learned."""

import itertools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import estimators
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.noise import Noise, choose
from objectwise.models.density.shared.discrete import DiscreteModel, Particles


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class GaussianMixture(DiscreteModel):
    """C clusters with fixed, evenly spaced means, and a standard deviation of half their spacing.

    Args:
        num_clusters: the number of clusters, C. At least 2.
        lowest: the first cluster's mean. If it equals `highest`, the `train` command takes both from the data.
        highest: the last cluster's mean.
        hidden_size: the width of the inference network's two tanh layers.
        adverse_start: whether nearly all weight starts on the first clusters, falling as exp(-c). Otherwise all start
            equal.
        raw_inputs: whether the networks get the values as they are. Otherwise those are centred and scaled.
        **kwargs: those of `DiscreteModel`.

    Call shapes: `value` [B,1] in; q's `posterior` [B,C], its likeliest `cluster` int32 [B], the learned `prior` [B,C]
    and the exact `log_likelihood` [B] out.

    Example:
        >>> GaussianMixture(num_clusters=5)(tf.constant([[3.0], [70.0]]))["posterior"].shape
        TensorShape([2, 5])

    Reference: Le et al., "Revisiting Reweighted Wake-Sleep for Models with Stochastic Control Flow", 2019.
    """

    input_key = "value"

    def __init__(
        self,
        num_clusters: int = 20,
        lowest: float = 0.0,
        highest: float = 190.0,
        hidden_size: int = 16,
        adverse_start: bool = False,
        raw_inputs: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_clusters=num_clusters, hidden_size=hidden_size)
        if num_clusters < 2 or lowest > highest:
            raise ValueError(f"A mixture needs 2 clusters or more, and lowest ({lowest}) below highest ({highest}).")
        self.spacing = (highest - lowest) / (num_clusters - 1)
        widths = [hidden_size, hidden_size, num_clusters]
        self.inference = Mlp(widths, activation="tanh", dtype=self.dtype_policy, name="inference")

    def build(self, value_shape: Shape) -> None:
        if tuple(value_shape[1:]) != (1,):
            raise ValueError(f"GaussianMixture takes [batch, 1], not shape {tuple(value_shape)}.")
        if not self.spacing:
            raise ValueError(f"lowest must be below highest, but both are {self.lowest}.")
        start = keras.initializers.Constant(2.0 * np.arange(self.num_clusters)[::-1] * self.adverse_start)
        self.theta = self.add_weight(shape=(self.num_clusters,), initializer=start, autocast=False, name="theta")
        self.inference.build((None, 1))
        self.build_control(1 + self.num_clusters * (self.estimator == "relax"))

    def log_prior(self) -> tf.Tensor:
        return tf.nn.log_softmax(self.theta / 2)  # The half is the authors', and sets how fast Adam moves the weights.

    def clusters(self, index: tf.Tensor) -> tfd.Normal:
        """Returns p(x | z). An index between two clusters gives a mean between theirs."""
        return tfd.Normal(self.lowest + self.spacing * tf.cast(index, tf.float32), self.spacing / 2)

    def observe(self, inputs: tf.Tensor, noise: Tensors) -> tf.Tensor:
        return tf.cast(inputs, tf.float32)

    def summary(self, observed: tf.Tensor) -> tf.Tensor:
        return observed if self.raw_inputs else 6 * (observed - self.lowest) / (self.highest - self.lowest) - 3

    def _log_q(self, observed: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(tf.cast(self.inference(self.summary(observed)), tf.float32))

    def _log_joint(self, observed: tf.Tensor) -> tf.Tensor:
        return self.log_prior() + self.clusters(tf.range(self.num_clusters)).log_prob(observed)  # [B,C]

    def particle_noise(self) -> Noise:
        return Noise("uniform", ())

    def propose(self, observed: tf.Tensor, noise: tf.Tensor, delta: float = 0.0) -> Particles:
        log_q = self._log_q(observed)
        log_proposal = estimators.defensive_logits(log_q, delta) if delta else log_q
        chosen = tf.one_hot(choose(log_proposal, noise), self.num_clusters)  # [K,B,C]
        return Particles(*(tf.reduce_sum(chosen * x, -1) for x in (self._log_joint(observed), log_q, log_proposal)))

    def dream_noise(self) -> Noise:
        return Noise("uniform", (2,))

    def dream(self, noise: tf.Tensor) -> tf.Tensor:
        cluster = choose(self.log_prior(), noise[..., 0])
        value = self.clusters(cluster).quantile(tf.maximum(noise[..., 1], 1e-7))
        return tf.reduce_sum(tf.one_hot(cluster, self.num_clusters) * self._log_q(value[..., None]), axis=-1)

    def relaxed_noise(self) -> Noise:
        return Noise("uniform", (2 if self.estimator == "relax" else 1, self.num_clusters))

    def relaxed_log_weights(self, observed: tf.Tensor, noise: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        log_q = self._log_q(observed)
        log_soft = estimators.concrete(log_q, noise[:, :, 0], temperature)  # [K,B,C]
        prior, posterior = (tfd.ExpRelaxedOneHotCategorical(temperature, x) for x in (self.log_prior(), log_q))
        index = tf.reduce_sum(tf.exp(log_soft) * tf.range(self.num_clusters, dtype=tf.float32), axis=-1)
        return prior.log_prob(log_soft) + self.clusters(index).log_prob(observed[:, 0]) - posterior.log_prob(log_soft)

    def relaxed_bound(self, observed: tf.Tensor, noise: tf.Tensor) -> estimators.Controlled:
        def control(noisy_logits: tf.Tensor) -> tf.Tensor:
            seen = tf.concat([self.summary(observed) + tf.zeros_like(noisy_logits[..., :1]), noisy_logits], axis=-1)
            return tf.reduce_mean(tf.cast(self.control(seen), tf.float32)[..., 0], axis=0)

        def log_joint(chosen: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(chosen * self._log_joint(observed), axis=-1)

        return estimators.relax(self._log_q(observed), tf.transpose(noise, (2, 0, 1, 3)), log_joint, control)

    def smoothed_bound(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """A cluster is the first of C - 1 bits that is on, or else the last. Each bit is smoothed."""
        prior, posterior = _stick_logits(self.log_prior()), _stick_logits(self._log_q(observed))
        smooth = estimators.spike_and_exponential if self.estimator == "dvae" else estimators.overlapping_exponentials
        bits = smooth(posterior, noise[:, :, 0, 1:], self.sharpness)  # [K,B,C-1]
        index = tf.add_n(list(itertools.accumulate(tf.unstack(1 - bits, axis=-1), tf.multiply)))
        log_values = self.clusters(index).log_prob(observed[:, 0])
        if self.estimator == "dvae":
            divergence = tfd.Bernoulli(posterior).kl_divergence(tfd.Bernoulli(prior))
            return estimators.elbo(log_values) - tf.reduce_sum(divergence, axis=-1)
        log_prior, log_q = (estimators.overlapping_log_density(x, bits, self.sharpness) for x in (prior, posterior))
        return estimators.iwae(log_values + tf.reduce_sum(log_prior - log_q, axis=-1))

    def call(self, value: tf.Tensor) -> Tensors:
        observed = self.observe(value, {})
        posterior = tf.exp(self._log_q(observed))
        return {
            "posterior": posterior,
            "cluster": tf.argmax(posterior, axis=-1, output_type=tf.int32),
            "prior": tf.broadcast_to(tf.exp(self.log_prior()), tf.shape(posterior)),
            "log_likelihood": tf.reduce_logsumexp(self._log_joint(observed), axis=-1),
        }

    def endpoints(self) -> dict[str, Endpoint]:
        return {"serving_default": Endpoint(lambda value: self(value), {"value": tf.constant([[float(self.lowest)]])})}


def _stick_logits(log_probs: tf.Tensor) -> tf.Tensor:
    """Returns the logit of each cluster but the last, given that it is none of those before: [...,C-1]."""
    count = log_probs.shape[-1]
    later = tf.where(np.arange(count) > np.arange(count - 1)[:, None], log_probs[..., None, :], -1e9)
    return log_probs[..., :-1] - tf.reduce_logsumexp(later, axis=-1)
