"""MONet: the published networks, and ones that learn on a laptop."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from objectwise import layers
from objectwise.layers.common import Mlp, Shape, build_in_order, call_in_order, check_positive, check_positive_integers
from objectwise.layers.mask_attention import SeededAttention, UNet, break_stick
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise, fixed_noise
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.density.shared.gaussian_latents import kl_from_prior
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.shared import anchors
from objectwise.models.segmentation.shared.pixels import Pixels, all_pixels, chosen_pixels, spread_sample

_SEED_CANDIDATES = 256


class ScopeModel(SegmentationModel):
    """An attention network masks one object after another, and a VAE draws each object and its mask.

    A subclass gives `attend`, `encode` and `decode`. Inference has no noise, so it needs no restarts.

    Args:
        num_slots: K. It may change after training.
        latent_size: D.
        background_scale, object_scale: the standard deviation of a pixel in the first slot, and in the others.
        kl_weight: β, of the latents' KL divergence.
        mask_weight: γ, of the KL divergence from the attention's masks to the decoder's.

    Returns:
        What `SegmentationModel` does, and `kl` [B,K,D]. `slots` are the posterior's means, `masks` are the
        attention's, and `log_likelihood` is the image's given both.
    """

    fewest_slots = 2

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
        self.latent_size, self.background_scale, self.object_scale = latent_size, background_scale, object_scale
        self.kl_weight, self.mask_weight = kl_weight, mask_weight

    def attend(self, pixels: Pixels) -> tf.Tensor:
        """Returns log masks [B,K,P]."""
        raise NotImplementedError

    def encode(self, pixels: Pixels, log_masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the posterior's means and standard deviations, [B,K,D]."""
        raise NotImplementedError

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

    def get_config(self) -> dict[str, Any]:
        names = ("latent_size", "background_scale", "object_scale", "kl_weight", "mask_weight")
        return super().get_config() | {name: getattr(self, name) for name in names}


@keras.saving.register_keras_serializable("objectwise")
class Monet(ScopeModel):
    """MONet with a U-Net for attention, a convolutional encoder and a broadcast decoder.

    Args:
        filters: of the narrowest convolutions. The wide ones have twice as many.
        blocks: of the U-Net, each way. 5 suits 64 pixels, and 6 suits 128.
        **kwargs: as for `ScopeModel`, which also gives the call shapes.

    Example:
        >>> Monet(num_slots=3, filters=4, blocks=2)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    Reference: Burgess et al., "MONet: Unsupervised Scene Decomposition and Representation", 2019.
    """

    def __init__(self, filters: int = 32, blocks: int = 5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(filters=filters, blocks=blocks)
        self.filters, self.blocks, policy = filters, blocks, self.dtype_policy
        self.attention = UNet([filters * (1 + (i > 1)) for i in range(blocks)], dtype=policy, name="attention")
        self.encoder = [
            *(
                keras.layers.Conv2D(
                    filters * (1 + i // 2), 3, 2, "same", activation="relu", dtype=policy, name=f"conv_{i}"
                )
                for i in range(4)
            ),
            keras.layers.Flatten(dtype=policy, name="flatten"),
            Mlp([8 * filters, 2 * self.latent_size], dtype=policy, name="mlp"),
        ]

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        height, width, channels = self.image_shape
        self.attention.build((None, height, width, channels + 1))
        build_in_order(self.encoder, (None, height, width, channels + 1))
        form: dict[str, Any] = {"kernel_size": 3, "last_kernel_size": 1, "coordinates": True, "padding": "valid"}
        self.decoder = layers.BroadcastDecoder(
            (height, width), channels + 1, self.filters, 4, **form, dtype=self.dtype_policy, name="decoder"
        )
        self.decoder.build((None, None, self.latent_size))

    def _beside_image(self, pixels: Pixels, log_masks: tf.Tensor) -> tf.Tensor:
        """Returns [B*K,H,W,C+1], from log masks [B,K,P]."""
        joined = tf.concat([pixels.values[:, None] + tf.zeros_like(log_masks)[..., None], log_masks[..., None]], -1)
        return tf.reshape(joined, (-1, *self.image_shape[:2], joined.shape[-1]))

    def attend(self, pixels: Pixels) -> tf.Tensor:
        log_scope, log_masks = tf.zeros_like(pixels.values[:, None, :, 0]), []
        for _ in range(self.num_slots - 1):
            logits = tf.cast(self.attention(self._beside_image(pixels, log_scope)), tf.float32)
            log_mask, log_scope = break_stick(log_scope, tf.reshape(logits, (-1, 1, log_scope.shape[2])))
            log_masks.append(log_mask)
        return tf.concat([*log_masks, log_scope], axis=1)

    def encode(self, pixels: Pixels, log_masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        encoded = tf.cast(call_in_order(self.encoder, self._beside_image(pixels, log_masks)), tf.float32)
        mean, raw = tf.split(tf.reshape(encoded, (-1, self.num_slots, 2 * self.latent_size)), 2, axis=-1)
        return mean, tf.nn.softplus(raw) + 1e-5

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        colors, mask_logits = self.split_canvas(self.decoder(codes))
        return tf.sigmoid(colors), mask_logits

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters, "blocks": self.blocks}


@keras.saving.register_keras_serializable("objectwise")
class AnchoredMonet(ScopeModel):
    """MONet whose attention compares pixels with a seed, and whose objects' first two latents are their centres.

    Args:
        hidden_size, num_colors: as for `layers.AnchoredDecoder`.
        object_size: the width of a typical object, in pixels.
        scored_pixels: how many pixels of each image a training step looks at.
        **kwargs: as for `ScopeModel`, which also gives the call shapes.

    Example:
        >>> AnchoredMonet(num_slots=3)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    References: see `Monet` and `layers.AnchoredDecoder`.
    """

    def __init__(
        self,
        hidden_size: int = 48,
        num_colors: int = 1,
        object_size: float = 20.0,
        scored_pixels: int = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(hidden_size=hidden_size, num_colors=num_colors, scored_pixels=scored_pixels)
        check_positive(object_size=object_size)
        anchors.check_latent_size(self.latent_size)
        self.hidden_size, self.num_colors = hidden_size, num_colors
        self.object_size, self.scored_pixels = object_size, scored_pixels
        self.attention = SeededAttention(self.num_slots, dtype=self.dtype_policy, name="attention")
        small = keras.initializers.RandomNormal(stddev=0.05)
        self.encoder = Mlp([128, 128, 2 * self.latent_size], small, "elu", dtype=self.dtype_policy, name="encoder")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        channels = self.image_shape[-1]
        self.attention.build((None, None, channels))
        self.encoder.build((None, None, anchors.summary_size(channels) + 1))
        self.decoder, self.spread = anchors.built_decoder(self), anchors.prior_spread(self)

    def whole(self, image: tf.Tensor) -> Pixels:
        return all_pixels(image, self.object_size)

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return super().noise_spec(shapes) | {"pixels": Noise("uniform", (self.scored_pixels,))}

    def scored(self, image: tf.Tensor, noise: Tensors) -> Pixels:
        return chosen_pixels(self.whole(image), spread_sample(math.prod(self.image_shape[:2]), noise["pixels"]))

    def attend(self, pixels: Pixels) -> tf.Tensor:
        total = pixels.values.shape[1]
        uniform = fixed_noise(Noise("uniform", (min(total, _SEED_CANDIDATES),)), 1)[0]
        return self.attention(pixels.values, pixels.points, spread_sample(total, uniform))

    def encode(self, pixels: Pixels, log_masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        centres, summary = anchors.summarize(tf.nn.softmax(log_masks, axis=-1), pixels)
        size = tf.sqrt(tf.reduce_mean(tf.exp(log_masks), axis=-1, keepdims=True) + 1e-6)
        mean, raw = tf.split(tf.cast(self.encoder(tf.concat([summary, 10 * size], axis=-1)), tf.float32), 2, axis=-1)
        places = (centres / self.spread + 0.1 * mean[..., :2]) * anchors.is_object(self.num_slots)
        return tf.concat([places, mean[..., 2:]], axis=-1), anchors.scales(raw)

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return anchors.decode(self, codes, points)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "num_colors", "object_size", "scored_pixels")
        return super().get_config() | {name: getattr(self, name) for name in names}
