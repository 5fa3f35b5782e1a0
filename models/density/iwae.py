"""The importance weighted autoencoder, with the other bounds that can train it."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise import estimators
from objectwise.data.errors import unknown_name
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.latent import swap_particles
from objectwise.models.density.shared.gaussian_latents import GaussianAutoencoder

ESTIMATORS = ("vae", "elbo", "iwae", "miwae", "ciwae", "piwae", "dreg")


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class ImportanceWeightedAutoencoder(GaussianAutoencoder):
    """One layer of Gaussian latents between two multilayer perceptrons.

    Args:
        estimator: the bound that trains it: "vae" (or "elbo"), "iwae", "miwae", "ciwae", "piwae" or "dreg". No weight
            depends on it.
        groups: M, the number of groups into which MIWAE and PIWAE split the particles. Rainforth et al.'s (M, K) = (4,
            16) is 64 `particles` in 4 `groups`.
        beta: the ELBO's weight in CIWAE.
        latent_size: the number of latents, D.
        hidden_size: the width of the encoder and of the decoder.
        hidden_layers: the number of hidden layers in the encoder, and in the decoder.
        activation: the name of the hidden layers' activation.
        **kwargs: those of `LatentModel`. `ImageDensityModel` gives the call shapes.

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
