"""MONet with networks of ours, which learn on a laptop."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive, check_positive_integers
from objectwise.layers.segmentation.mask_attention import SeededAttention
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise, fixed_noise
from objectwise.models.segmentation.monet.scopes import ScopeModel
from objectwise.models.segmentation.shared import anchors
from objectwise.models.segmentation.shared.pixels import Pixels, all_pixels, chosen_pixels, spread_sample

_SEED_CANDIDATES = 256


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class AnchoredMonet(ScopeModel):
    """MONet whose attention compares pixels with a seed, and whose objects' first two latents are their centres.

    Args:
        hidden_size: the decoder's width.
        num_colors: how many colours one object may have.
        object_size: the width of a typical object, in pixels.
        scored_pixels: how many pixels of each image a training step looks at.
        **kwargs: those of `ScopeModel`, which also gives the call shapes.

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
