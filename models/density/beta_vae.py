"""β-VAE."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.layers.density.separable_decoder import SeparableDecoder
from objectwise.models.core.base import Tensors
from objectwise.models.core.latent import swap_particles
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import bernoulli_log_prob, kl_from_prior
from objectwise.models.density.shared.gaussian_latents import GaussianAutoencoder


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class BetaVae(GaussianAutoencoder):
    """A variational autoencoder whose KL term is weighed by β. Above 1, single latents come to stand for factors.

    Args:
        beta: β, the weight of the KL term. 1 is the plain VAE, whose loss is the negative ELBO.
        latent_size: the number of latents, D.
        hidden_size: the width of the encoder, and of a dense decoder.
        encoder_layers: the number of the encoder's hidden layers.
        decoder_layers: the number of the decoder's hidden layers.
        decoder_activation: the name of the decoder's activation. The encoder's is ReLU.
        pooling: the side, in pixels, of the average pooling before the encoder.
        separable_size: the width of a decoder that draws rows and columns from their coordinates. 0 selects the
            published dense decoder, which spends several latents on a position.
        round_pixels: whether each pixel is rounded to black or white, and not sampled. On images that are black and
            white already, only the speed changes.
        **kwargs: these and `particles` are those of `LatentModel`. `ImageDensityModel` gives the call shapes.

    Example:
        >>> BetaVae(hidden_size=8)(tf.zeros((2, 6, 8, 1), tf.uint8))["latent"].shape
        TensorShape([2, 10])

    Reference: Higgins et al., "β-VAE: Learning Basic Visual Concepts with a Constrained Variational Framework", 2017.
    """

    def __init__(
        self,
        beta: float = 4.0,
        latent_size: int = 10,
        hidden_size: int = 1200,
        encoder_layers: int = 2,
        decoder_layers: int = 3,
        decoder_activation: str = "tanh",
        pooling: int = 1,
        separable_size: int = 0,
        round_pixels: bool = False,
        particles: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(particles=particles, **kwargs)
        check_positive_integers(latent_size=latent_size, hidden_size=hidden_size, pooling=pooling)
        check_positive_integers(encoder_layers=encoder_layers, decoder_layers=decoder_layers)
        if not beta >= 0:
            raise ValueError(f"beta must be 0 or more, not {beta}.")
        keras.activations.get(decoder_activation)  # Refuses an unknown one now.
        self.encoder = Mlp([hidden_size] * encoder_layers + [2 * latent_size], dtype=self.dtype_policy, name="encoder")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        height, width, channels = self.image_shape
        self.encoder.build((None, math.ceil(height / self.pooling) * math.ceil(width / self.pooling) * channels))
        widths = [self.hidden_size] * self.decoder_layers + [height * width * channels]
        shared = {"activation": self.decoder_activation, "dtype": self.dtype_policy, "name": "decoder"}
        sizes = (self.image_shape, self.separable_size, self.decoder_layers)
        self.decoder = SeparableDecoder(*sizes, **shared) if self.separable_size else Mlp(widths, **shared)
        self.decoder.build((None, self.latent_size))

    def observation_noise(self) -> dict[str, Noise]:
        return {} if self.round_pixels else super().observation_noise()

    def encode(self, observed: tf.Tensor) -> Tensors:
        pooled = tf.nn.avg_pool2d(tf.reshape(observed, (-1, *self.image_shape)), self.pooling, self.pooling, "SAME")
        return super().encode(tf.reshape(pooled, (-1, math.prod(pooled.shape[1:]))))

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        observed = self.observe(batch["image"], noise)
        encoded = self.encode(observed)
        mean, scale = encoded["latent"], encoded["latent_scale"]
        logits = self.pixel_logits(mean + scale * swap_particles(noise["particles"]))
        misfit = -tf.reduce_mean(bernoulli_log_prob(logits, observed), axis=0)
        kl = tf.reduce_sum(kl_from_prior(mean, scale), axis=-1)
        return {"loss": misfit + self.beta * kl, "negative_log_likelihood": misfit, "kl": kl}
