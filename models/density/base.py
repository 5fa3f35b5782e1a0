"""What density models of images share: Bernoulli pixels, and serving."""

import abc
import math

import tensorflow as tf

from objectwise import estimators
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.latent import LatentModel
from objectwise.models.core.noise import Noise, fixed_batch, seeded_noise


class ImageDensityModel(LatentModel, ImageModel):
    """Explains images [B,H,W,C], uint8 or floats in [0, 1], as bits: a pixel's value is its chance of being 1.

    A subclass gives `encode`, `pixel_logits` and `sample_prior`, beside what `LatentModel` asks for. In those, an
    image is flat: [B,P].

    Returns:
        `latent` [B,D], `reconstruction` [B,H,W,C] in [0, 1], and `log_likelihood` [B], the IWAE bound with
        `served_particles`. All are of one fixed binarisation.
    """

    called_codes: tuple[str, ...] = ("latent",)  # Which outputs of `encode` a call gives.

    @abc.abstractmethod
    def encode(self, observed: tf.Tensor) -> Tensors:
        """Returns `latent` [B,D], and anything else that describes the posterior."""

    @abc.abstractmethod
    def pixel_logits(self, latent: tf.Tensor) -> tf.Tensor:
        """Returns float32 [...,P] for latents [...,D]."""

    @abc.abstractmethod
    def sample_prior(self, noise: tf.Tensor) -> tf.Tensor:
        """Returns latents [B,D], from `particle_noise` [B,...]."""

    def observation_noise(self) -> dict[str, Noise]:
        return {"thresholds": Noise("uniform", (math.prod(self.image_shape),))}

    def observe(self, inputs: tf.Tensor, noise: Tensors) -> tf.Tensor:
        pixels = tf.reshape(self.checked_pixels(inputs), (-1, math.prod(self.image_shape)))
        return tf.cast(pixels > noise.get("thresholds", 0.5), tf.float32)

    def decode(self, latent: tf.Tensor) -> tf.Tensor:
        """Returns each pixel's chance of being 1, [B,H,W,C], for latents [B,D]."""
        return tf.reshape(tf.sigmoid(self.pixel_logits(latent)), (-1, *self.image_shape))

    def sample(self, seed: tf.Tensor) -> Tensors:
        """Returns a `latent` from the prior and its decoded `image`, for each of the integers `seed` [B]."""
        latent = self.sample_prior(seeded_noise(self.particle_noise(), tf.cast(seed, tf.int32)))
        return {"latent": latent, "image": self.decode(latent)}

    def posterior(self, image: tf.Tensor) -> Tensors:
        """Returns what `encode` does, for images."""
        return self.encode(self._observe_fixed(image))

    def call(self, image: tf.Tensor) -> Tensors:
        observed = self._observe_fixed(image)
        codes = {name: x for name, x in self.encode(observed).items() if name in self.called_codes}
        return codes | {"reconstruction": self.decode(codes["latent"])} | self._score(observed)

    def _observe_fixed(self, image: tf.Tensor) -> tf.Tensor:
        return self.observe(image, {name: fixed_batch(one, 1, 1)[0] for name, one in self.observation_noise().items()})

    def _score(self, observed: tf.Tensor) -> Tensors:
        noise = fixed_batch(self.particle_noise(), self.served_particles, tf.shape(observed)[0])
        return {"log_likelihood": estimators.iwae(self.log_weights(observed, noise))}

    def endpoints(self) -> dict[str, Endpoint]:
        blank, seed = {"image": tf.zeros((1, *self.image_shape), tf.uint8)}, {"seed": tf.zeros(1, tf.int32)}
        return super().endpoints() | {
            "encode": Endpoint(self.posterior, blank),
            "decode": Endpoint(
                lambda latent: {"image": self.decode(latent)}, {"latent": self.sample(**seed)["latent"]}
            ),
            "sample": Endpoint(self.sample, seed),
            "score": Endpoint(lambda image: self._score(self._observe_fixed(image)), blank),
        }
