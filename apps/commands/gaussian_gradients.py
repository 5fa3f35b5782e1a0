"""Draws gradient estimates for the Gaussian model of Rainforth et al. (2018), a little way from its optimum.

z ~ N(μ, I), x ~ N(z, I), and q(z | x) = N(Ax + b, 2/3 I).
"""

import math

import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import estimators
from objectwise.models.core.base import graph_function

DIMENSIONS, POINTS = 20, 1024
_OFFSET = 0.01
_POINTS_AT_ONCE = 16


class GaussianProblem:
    def __init__(self, seed: int) -> None:
        rng, self.seed = np.random.default_rng(seed), seed
        data = rng.normal(rng.normal(size=DIMENSIONS), math.sqrt(2), (POINTS, DIMENSIONS))
        mean = data.mean(axis=0)
        best_network = np.vstack([np.eye(DIMENSIONS) / 2, mean / 2])  # A's columns, and then b.
        self.data = tf.constant(data, tf.float32)
        self.mean, self.network = (tf.constant(rng.normal(best, _OFFSET), tf.float32) for best in (mean, best_network))
        self._summed = graph_function(self._sum_over_points, jit_compile=True)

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
            posterior = tfd.Normal(points @ self.network[:-1] + self.network[-1], math.sqrt(2 / 3))
            latent = posterior.loc + posterior.scale * noise
            log_joint = tfd.Normal(self.mean, 1.0).log_prob(latent) + tfd.Normal(latent, 1.0).log_prob(points)
            log_weights = tf.reduce_sum(log_joint - posterior.log_prob(latent), axis=-1)
            log_q = tf.reduce_sum(posterior.log_prob(tf.stop_gradient(latent)), axis=-1)
            bounds = {"iwae": estimators.iwae(log_weights), "vae": estimators.elbo(log_weights)}
            doubly = estimators.dreg(log_weights, log_q).inference
        found = {f"{name}/{part}": x for name in bounds for part, x in tape.gradient(bounds[name], sources).items()}
        return found | {"dreg/inference": tape.gradient(doubly, self.network)}
