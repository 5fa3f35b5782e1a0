"""The importance weighted autoencoder, with the other bounds that can train it."""

import math
from typing import Any

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import estimators
from objectwise.data.errors import unknown_name
from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.models.base import Tensors
from objectwise.models.image_density import ImageDensityModel, bernoulli_log_prob
from objectwise.models.latent import swap_particles
from objectwise.models.noise import Noise

ESTIMATORS = ("vae", "elbo", "iwae", "miwae", "ciwae", "piwae", "dreg")


@keras.saving.register_keras_serializable("objectwise")
class ImportanceWeightedAutoencoder(ImageDensityModel):
    """One layer of Gaussian latents between two multilayer perceptrons.

    Args:
        estimator: `elbo` (or `vae`), `iwae`, `miwae`, `ciwae`, `piwae` or `dreg`. No weight depends on it.
        groups: M, the parts that MIWAE and PIWAE split the particles into.
        beta: the ELBO's share of CIWAE.
        latent_size: D.
        hidden_size, hidden_layers, activation: of both networks.
        **kwargs: `particles` and `served_particles`, as for `LatentModel`. `ImageDensityModel` gives the call shapes.

    Example:
        >>> ImportanceWeightedAutoencoder(latent_size=5)(tf.zeros((2, 6, 8, 1), tf.uint8))["latent"].shape
        TensorShape([2, 5])

    References: Burda, Grosse and Salakhutdinov, "Importance Weighted Autoencoders", 2016; Rainforth et al., 2018.
    """

    def __init__(
        self,
        estimator: str = "iwae",
        groups: int = 2,
        beta: float = 0.5,
        latent_size: int = 50,
        hidden_size: int = 200,
        hidden_layers: int = 2,
        activation: str = "tanh",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(groups=groups, latent_size=latent_size)
        check_positive_integers(hidden_size=hidden_size, hidden_layers=hidden_layers)
        if estimator not in ESTIMATORS:
            raise unknown_name("estimator", estimator, ESTIMATORS)
        self.estimator, self.groups, self.beta, self.latent_size = estimator, groups, beta, latent_size
        self.hidden_size, self.hidden_layers, self.activation = hidden_size, hidden_layers, activation
        self._targets(tf.zeros(self.particles), tf.zeros(self.particles))  # Refuses wrong groups or beta now.
        self.encoder = self._network(2 * latent_size, "encoder")

    def _network(self, outputs: int, name: str) -> Mlp:
        widths = [self.hidden_size] * self.hidden_layers + [outputs]
        return Mlp(widths, activation=self.activation, dtype=self.dtype_policy, name=name)

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.encoder.build((None, math.prod(self.image_shape)))
        self.decoder = self._network(math.prod(self.image_shape), "decoder")
        self.decoder.build((None, self.latent_size))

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

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        log_weights, log_q = self._weigh(self.observe(batch["image"], noise), swap_particles(noise["particles"]))
        targets = self._targets(log_weights, log_q)
        terms = {"effective_sample_size": estimators.effective_sample_size(log_weights)}
        if isinstance(targets, estimators.Targets):
            return terms | {"loss": -targets.model, "inference_loss": -targets.inference}
        return terms | {"loss": -targets}

    def _targets(self, log_weights: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor | estimators.Targets:
        if self.estimator == "iwae":
            return estimators.iwae(log_weights)
        if self.estimator == "miwae":
            return estimators.miwae(log_weights, self.groups)
        if self.estimator == "ciwae":
            return estimators.ciwae(log_weights, self.beta)
        if self.estimator == "piwae":
            return estimators.piwae(log_weights, self.groups)
        if self.estimator == "dreg":
            return estimators.dreg(log_weights, log_q)
        return estimators.elbo(log_weights)

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        if self.estimator in ("piwae", "dreg"):
            return {"loss": self.decoder.trainable_variables, "inference_loss": self.encoder.trainable_variables}
        return super().variable_groups()

    def get_config(self) -> dict[str, Any]:
        names = ("estimator", "groups", "beta", "latent_size", "hidden_size", "hidden_layers", "activation")
        return super().get_config() | {name: getattr(self, name) for name in names}
