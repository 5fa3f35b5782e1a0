"""Gaussian posteriors under a standard normal prior."""

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.layers.common import Mlp
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import bernoulli_log_prob
from objectwise.models.density.base import ImageDensityModel


class GaussianAutoencoder(ImageDensityModel):
    """One layer of Gaussian latents between two multilayer perceptrons, which a subclass builds."""

    latent_size: int
    encoder: Mlp
    decoder: Mlp

    def particle_noise(self) -> Noise:
        return Noise("normal", (self.latent_size,))

    def encode(self, observed: tf.Tensor) -> Tensors:
        mean, raw_scale = tf.split(tf.cast(self.encoder(observed), tf.float32), 2, axis=-1)
        return {"latent": mean, "latent_scale": tf.nn.softplus(raw_scale) + 1e-4}

    def pixel_logits(self, latent: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.decoder(latent), tf.float32)

    def sample_prior(self, noise: tf.Tensor) -> tf.Tensor:
        return noise

    def log_weights(self, observed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self._weigh(observed, noise)[0]

    def _weigh(self, observed: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the log-weights, and log q with the particles held still."""
        encoded = self.encode(observed)
        posterior = tfd.Independent(tfd.Normal(encoded["latent"], encoded["latent_scale"]), 1)
        latent = encoded["latent"] + encoded["latent_scale"] * noise  # [K,B,D]
        log_prior = tf.reduce_sum(tfd.Normal(0.0, 1.0).log_prob(latent), axis=-1)
        log_joint = log_prior + bernoulli_log_prob(self.pixel_logits(latent), observed)
        return log_joint - posterior.log_prob(latent), posterior.log_prob(tf.stop_gradient(latent))
