"""Reconstruction Clustering."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.shared import bright_objects

# The authors draw weights uniformly within ±sqrt(gain / (fan_in + fan_out)).
_PAPER_GAINS = {"relu": 12, "tanh": 6, "sigmoid": 96}


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class ReconstructionClustering(SegmentationModel):
    """Trains a denoising autoencoder, then clusters an image's pixels by which of them predict each other.

    Images are bright objects on black, and their values are treated as Bernoulli probabilities. Slot 0 takes the
    dark pixels, which every cluster explains, and slots 1 to K-1 are the clusters. `log_likelihood` is EM's Q, the
    sum of m·log p(pixel | cluster). Unlike the mixture's own, it does not reward two clusters on one object.

    Args:
        num_slots: the number of slots, K: the clusters, and one for the dark pixels. At most 255. It may change after
            training.
        iterations: rounds of reconstruction and assignment. It may change after training.
        assignment: "soft" shares a pixel among the clusters by its posterior, and "hard" gives it to the likeliest
            ones. It may change after training.
        hidden_size: the width of the autoencoder's hidden layer, D.
        activation: of that hidden layer: "relu", "tanh" or "sigmoid".
        noise_rate: the fraction of pixels that training replaces by random black or white (salt-and-pepper noise).
        paper_initialization: whether weights start at the authors' scales, which their learning rates assume.
        fresh_validation_noise: whether the validation images are corrupted anew each time, as the authors' are.
        **kwargs: those of `SegmentationModel`, which also gives the call shapes.

    Example:
        >>> ReconstructionClustering(num_slots=4, hidden_size=16)(tf.zeros((2, 8, 12, 1), tf.uint8))["masks"].shape
        TensorShape([2, 4, 8, 12])

    Reference: Greff, Srivastava and Schmidhuber, "Binding via Reconstruction Clustering", 2015.
    """

    fewest_slots = 2
    background_slot = 0

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 15,
        assignment: str = "soft",
        hidden_size: int = 500,
        activation: str = "tanh",
        noise_rate: float = 0.4,
        paper_initialization: bool = False,
        fresh_validation_noise: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(iterations=iterations)
        if assignment not in ("soft", "hard"):
            raise ValueError(f"assignment must be soft or hard, not {assignment!r}.")
        if activation not in _PAPER_GAINS:
            raise ValueError(f"activation must be one of {', '.join(_PAPER_GAINS)}, not {activation!r}.")
        initializers = _paper_initializers(activation) if paper_initialization else {}
        self.corrupt = layers.SaltAndPepper(noise_rate, dtype=self.dtype_policy, name="corrupt")
        self.autoencoder = layers.DenoisingAutoencoder(
            hidden_size, activation, **initializers, dtype=self.dtype_policy, name="autoencoder"
        )

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.autoencoder.build((None, math.prod(self.image_shape)))

    def start_noise(self) -> Noise:
        return Noise("normal", (self.num_slots - 1, math.prod(self.image_shape[:2])))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"corruption": Noise("uniform", (math.prod(shapes["image"]),))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        clean = tf.reshape(unit_pixels(batch["image"]), (-1, math.prod(self.image_shape)))
        logits = self.autoencoder(self.corrupt(clean, noise=noise["corruption"], training=True))["logits"]
        return {"loss": -tf.reduce_sum(_bernoulli(logits).log_prob(clean), axis=-1)}

    def held_out_objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        if self.fresh_validation_noise:
            shifts = tf.random.stateless_uniform(noise["corruption"].shape[1:], tf.stack([step, step]))
            noise = {"corruption": (noise["corruption"] + shifts) % 1}
        return self.objective(batch, noise, step)

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        height, width, channels = self.image_shape
        pixels = tf.reshape(image, (-1, height * width, channels))
        active = active[:, 1:, None]
        uniform_prior = tf.where(active, tf.zeros_like(noise), -1e9)

        def reconstruct(shares: tf.Tensor) -> tuple[Tensors, SpatialMixture]:
            parts = tf.reshape(shares[..., None] * pixels[:, None], (-1, math.prod(self.image_shape)))
            denoised = self.autoencoder(parts)
            logits = tf.reshape(denoised["logits"], (-1, self.num_slots - 1, height * width, channels))
            return denoised, SpatialMixture(uniform_prior, _bernoulli(logits))

        def iterate(shares: tf.Tensor) -> list[tf.Tensor]:
            return [self._assign(reconstruct(shares)[1].log_posterior(pixels))]

        shares = tf.nn.softmax(uniform_prior + tf.math.log(tf.abs(noise) + 1e-9), axis=1)  # [B,K-1,N]
        (shares,) = tf.while_loop(lambda _: True, iterate, [shares], maximum_iterations=self.iterations - 1)
        denoised, mixture = reconstruct(shares)
        log_posterior, logits = mixture.log_posterior(pixels), mixture.components.logits
        shares = self._assign(log_posterior)

        log_pixels = tf.reduce_sum(mixture.components.log_prob(pixels[:, None]), axis=-1)
        union = _bernoulli(bright_objects.union(logits, active[..., 0]))
        masks = bright_objects.with_dark_slot(shares, pixels, darkest=0.5)
        codes = tf.reshape(tf.cast(denoised["code"], tf.float32), (-1, self.num_slots - 1, self.hidden_size))
        return {
            "masks": tf.reshape(masks, (-1, self.num_slots, height, width)),
            "reconstruction": tf.reshape(union.mean(), (-1, *self.image_shape)),
            "slots": tf.pad(codes, [(0, 0), (1, 0), (0, 0)]),
            "log_likelihood": tf.reduce_sum(tf.exp(log_posterior) * log_pixels, axis=(1, 2)),
        }

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logits = tf.cast(self.autoencoder.decoder(codes[:, 1:]), tf.float32)
        logits = tf.reshape(logits, (-1, codes.shape[1] - 1, points.shape[1], self.image_shape[-1]))
        return bright_objects.against_dark(logits)

    def _assign(self, log_posterior: tf.Tensor) -> tf.Tensor:
        if self.assignment == "soft":
            return tf.exp(log_posterior)
        return tf.cast(log_posterior == tf.reduce_max(log_posterior, axis=1, keepdims=True), tf.float32)


def _bernoulli(logits: tf.Tensor) -> tfd.Bernoulli:
    return tfd.Bernoulli(logits=tf.cast(logits, tf.float32), dtype=tf.float32)


def _paper_initializers(activation: str) -> dict[str, Any]:
    def uniform(gain: float) -> keras.Initializer:
        return keras.initializers.VarianceScaling(gain / 6, "fan_avg", "uniform")

    return {
        "encoder_initializer": uniform(_PAPER_GAINS[activation]),
        "decoder_initializer": uniform(1),
        "bias_initializer": keras.initializers.RandomNormal(stddev=0.1),
    }
