"""Draws gradient estimates for the Gaussian model of Rainforth et al. (2018).

z ~ N(μ, I), x ~ N(z, I), and q(z | x) = N(Ax + b, vI).
"""

import math

import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import estimators
from objectwise.models.core.base import graph_function

DIMENSIONS, POINTS = 20, 1024
_PROPOSAL_VARIANCE = 2 / 3
_POINTS_AT_ONCE = 16


def drawn_data(rng: np.random.Generator, points: int) -> np.ndarray:
    return rng.normal(rng.normal(size=DIMENSIONS), math.sqrt(2), (points, DIMENSIONS))


def optimum(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the best μ, and the best network: A's columns, and then b. They are the same for every K."""
    mean = data.mean(axis=0)
    return mean, np.vstack([np.eye(DIMENSIONS) / 2, mean / 2])


def weigh(
    mean: tf.Tensor, network: tf.Tensor, points: tf.Tensor, noise: tf.Tensor, variance: float = _PROPOSAL_VARIANCE
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log-weights [K,N] of the particles that `noise` [K,N,D] makes, and the log q that DReG takes."""
    posterior = tfd.Normal(points @ network[:-1] + network[-1], math.sqrt(variance))
    latent = posterior.loc + posterior.scale * noise
    log_joint = tfd.Normal(mean, 1.0).log_prob(latent) + tfd.Normal(latent, 1.0).log_prob(points)
    log_weights = tf.reduce_sum(log_joint - posterior.log_prob(latent), axis=-1)
    return log_weights, tf.reduce_sum(posterior.log_prob(tf.stop_gradient(latent)), axis=-1)


class GaussianProblem:
    """Parameters a little way from the optimum or, for weights of `high_variance`, far from it and with a wider q."""

    def __init__(self, seed: int, high_variance: bool = False) -> None:
        rng, self.seed = np.random.default_rng(seed), seed
        offset, self.variance = (0.5, 1.0) if high_variance else (0.01, _PROPOSAL_VARIANCE)
        data = drawn_data(rng, POINTS)
        self.data = tf.constant(data, tf.float32)
        self.mean, self.network = (tf.constant(rng.normal(best, offset), tf.float32) for best in optimum(data))
        self._summed = graph_function(self._sum_over_points, jit_compile=True)

    def true_gradient(self) -> np.ndarray:
        """Returns that of the mean log p(x) with respect to μ."""
        return (self.data.numpy().mean(axis=0, dtype=np.float64) - self.mean.numpy()) / 2

    def draw(self, particles: int, index: int) -> dict[str, np.ndarray]:
        """Returns one estimate over all points, by `ESTIMATOR/inference` and `ESTIMATOR/model`."""
        seed = tf.random.fold_in(tf.constant([self.seed, particles]), index)
        return {key: value.numpy().ravel() / POINTS for key, value in self._summed(particles, seed).items()}

    def _sum_over_points(self, particles: int, seed: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = tf.reshape(self.data, (-1, _POINTS_AT_ONCE, DIMENSIONS))
        gradients = tf.map_fn(
            lambda part: self._gradients(part[0], tf.random.stateless_normal((particles, *part[0].shape), part[1])),
            (parts, tf.random.split(seed, parts.shape[0])),
            fn_output_signature=dict.fromkeys(
                ("iwae/inference", "iwae/model", "vae/inference", "vae/model", "dreg/inference"), tf.float32
            ),
        )
        return {key: tf.reduce_sum(value, axis=0) for key, value in gradients.items()}

    def _gradients(self, points: tf.Tensor, noise: tf.Tensor) -> dict[str, tf.Tensor]:
        sources = {"inference": self.network, "model": self.mean}
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(sources)
            log_weights, log_q = weigh(self.mean, self.network, points, noise, self.variance)
            bounds = {"iwae": estimators.iwae(log_weights), "vae": estimators.elbo(log_weights)}
            doubly = estimators.dreg(log_weights, log_q).inference
        found = {f"{name}/{part}": x for name in bounds for part, x in tape.gradient(bounds[name], sources).items()}
        return found | {"dreg/inference": tape.gradient(doubly, self.network)}
