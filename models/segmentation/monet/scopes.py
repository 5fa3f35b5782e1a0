"""What the forms of MONet share: masks that are cut from a shrinking scope, and the loss."""

import abc
import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_positive, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.core.probability import kl_from_prior
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.shared.pixels import Pixels


@stores_arguments
class ScopeModel(SegmentationModel):
    """An attention network masks one object after another, and a VAE draws each object and its mask.

    A subclass gives `attend`, `encode` and `decode`. Inference has no noise, so it needs no restarts.

    Args:
        latent_size: the number of latents in one slot, D.
        background_scale: the standard deviation of a pixel in the first slot.
        object_scale: the standard deviation of a pixel in every slot but the first.
        kl_weight: β, the weight of the latents' KL divergence.
        mask_weight: γ, the weight of the KL divergence from the attention's masks to the decoder's.
        **kwargs: these and `num_slots` are those of `SegmentationModel`. `min_slots` must be 0.

    Returns:
        What `SegmentationModel` does, and `kl` [B,K,D]. `slots` are the posterior's means, `masks` are the
        attention's, and `log_likelihood` is the image's given both.
    """

    fewest_slots = 2
    background_slot = 0

    def __init__(
        self,
        num_slots: int = 5,
        latent_size: int = 16,
        background_scale: float = 0.09,
        object_scale: float = 0.11,
        kl_weight: float = 0.5,
        mask_weight: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(latent_size=latent_size)
        check_positive(background_scale=background_scale, object_scale=object_scale)
        if self.min_slots:
            raise ValueError("min_slots must be 0: MONet leaves spare slots empty by itself.")

    @abc.abstractmethod
    def attend(self, pixels: Pixels) -> tf.Tensor:
        """Returns log masks [B,K,P]."""

    @abc.abstractmethod
    def encode(self, pixels: Pixels, log_masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the posterior's means and standard deviations, [B,K,D]."""

    @abc.abstractmethod
    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each slot's float32 colours [B,K,P,C] and mask logits [B,K,P] at `points`, from its latents."""

    def start_noise(self) -> Noise:
        return Noise("normal", (1,))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"latents": Noise("normal", (self.num_slots, self.latent_size))}

    def scored(self, image: tf.Tensor, noise: Tensors) -> Pixels:
        return self.whole(image)

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        pixels = self.scored(unit_pixels(batch["image"]), noise)
        found, mixture, mask_logits = self._autoencode(pixels, noise["latents"])
        to_whole, log_masks = math.prod(self.image_shape[:2]) / pixels.values.shape[1], mixture.log_masks
        mask_kl = tf.reduce_sum(tf.exp(log_masks) * (log_masks - tf.nn.log_softmax(mask_logits, axis=1)), axis=(1, 2))
        misfit, kl = -to_whole * found["log_likelihood"], tf.reduce_sum(found["kl"], axis=(1, 2))
        loss = misfit + self.kl_weight * kl + self.mask_weight * to_whole * mask_kl
        return {"loss": loss, "negative_log_likelihood": misfit, "kl": kl, "mask_kl": to_whole * mask_kl}

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        found, mixture, _ = self._autoencode(self.whole(image), tf.zeros(()))
        return found | self.pictures(mixture.log_masks, mixture.mean())

    def _autoencode(self, pixels: Pixels, noise: tf.Tensor) -> tuple[Tensors, SpatialMixture, tf.Tensor]:
        log_masks = self.attend(pixels)
        mean, scale = self.encode(pixels, log_masks)
        colors, mask_logits = self.decode(mean + scale * noise, pixels.points)
        pixel_scales = tf.constant([self.background_scale] + [self.object_scale] * (self.num_slots - 1), tf.float32)
        mixture = SpatialMixture(log_masks, tfd.Normal(colors, pixel_scales[:, None, None]))
        found = {"slots": mean, "kl": kl_from_prior(mean, scale), "log_likelihood": mixture.log_prob(pixels.values)}
        return found, mixture, mask_logits
