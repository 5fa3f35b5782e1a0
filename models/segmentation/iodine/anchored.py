"""IODINE with networks that learn on a laptop."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive, check_positive_integers
from objectwise.layers.geometry import OFFSET_FEATURES, project_offsets
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise, fixed_batch
from objectwise.models.core.spatial_mixture import SpatialMixture, normalize_logits
from objectwise.models.segmentation.iodine import refiner_inputs
from objectwise.models.segmentation.iodine.refinement import Belief, Explanation, RefinementModel
from objectwise.models.segmentation.shared import anchors
from objectwise.models.segmentation.shared.pixels import Pixels, all_pixels, chosen_pixels, spread_sample

_PIXEL_FEATURES = 16


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class AnchoredIodine(RefinementModel):
    """IODINE with a background slot, and objects whose first two latents are their centres.

    The decoder is `layers.AnchoredDecoder`. The refiner pools pixels by attention, and moves each centre to theirs.

    Args:
        hidden_size: the decoder's width.
        object_size: the width of a typical object, in pixels.
        num_colors: how many colours one object may have.
        scored_pixels: how many pixels of each image an iteration looks at in training.
        refined_pixels: how many pixels an iteration looks at in inference. The results are for all pixels.
        **kwargs: these and the other arguments are those of `RefinementModel`, which also gives the call shapes.

    Example:
        >>> AnchoredIodine(num_slots=3, iterations=2)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    References: see `Iodine` and `layers.AnchoredDecoder`.
    """

    fewest_slots = 2
    background_slot = 0

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 4,
        latent_size: int = 24,
        pixel_distribution: str = "gaussian",
        pixel_scale: float = 0.2,
        kl_weight: float = 0.2,
        hidden_size: int = 48,
        object_size: float = 17.0,
        num_colors: int = 1,
        scored_pixels: int = 256,
        refined_pixels: int = 400,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, iterations, latent_size, pixel_distribution, pixel_scale, kl_weight, **kwargs)
        check_positive_integers(hidden_size=hidden_size, num_colors=num_colors)
        check_positive_integers(scored_pixels=scored_pixels, refined_pixels=refined_pixels)
        check_positive(object_size=object_size)
        anchors.check_latent_size(latent_size)
        policy, small = self.dtype_policy, keras.initializers.RandomNormal(stddev=0.01)
        self.from_maps = keras.layers.Dense(2 * _PIXEL_FEATURES, dtype=policy, name="from_maps")
        self.at_pixel = keras.layers.Dense(_PIXEL_FEATURES, "relu", dtype=policy, name="at_pixel")
        self.attention = keras.layers.Dense(1, use_bias=False, dtype=policy, name="attention")
        self.refiner = Mlp([128, 128, 2 * latent_size], small, "elu", dtype=policy, name="refiner")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        channels, size = self.image_shape[-1], self.latent_size
        first = np.zeros((2, 2 * size), np.float32)  # For the background, and for objects.
        first[1, size : size + 2] = 1.77  # Only the centres start as wide as the prior, which breaks the symmetry.
        self.start = self.add_weight(
            shape=first.shape, initializer=lambda *_, **__: first, autocast=False, name="start"
        )
        self.decoder, self.spread = anchors.built_decoder(self), anchors.prior_spread(self)
        self.from_maps.build((None, refiner_inputs.count_channels(self.map_names, channels)))
        if self.sees_coordinates:
            self.from_offset = self.add_weight(shape=(OFFSET_FEATURES, 2 * _PIXEL_FEATURES), name="from_offset")
        self.at_pixel.build((None, 2 * _PIXEL_FEATURES))
        self.attention.build((None, _PIXEL_FEATURES))
        summary = _PIXEL_FEATURES + 3 + anchors.summary_size(channels)
        self.refiner.build((None, None, summary + 2 * size * len(self.vector_names)))

    def first_belief(self, batch_size: int | tf.Tensor) -> Belief:
        is_object = anchors.is_object(self.num_slots)
        posterior = tf.zeros((batch_size, 1, 1)) + (1 - is_object) * self.start[0] + is_object * self.start[1]
        return Belief(posterior, posterior[..., :0])

    def scales(self, raw: tf.Tensor) -> tf.Tensor:
        return anchors.scales(raw)

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return anchors.decode(self, codes, points)

    def update(self, belief: Belief, seen: Explanation, pixels: Pixels, maps: tf.Tensor, vectors: tf.Tensor) -> Belief:
        is_object, stop = anchors.is_object(self.num_slots), tf.stop_gradient
        centres = seen.latents[..., :2] * self.spread * is_object
        # Objects compete among themselves, so that pixels which no slot has reached still draw the nearest.
        log_joint = stop(seen.mixture.log_joint(pixels.values))
        log_shares = tf.concat([normalize_logits(log_joint)[:, :1], normalize_logits(log_joint[:, 1:])], 1)
        hidden = tf.cast(self.from_maps(stop(tf.clip_by_value(maps, -5, 5))), tf.float32)
        if self.sees_coordinates:
            hidden += project_offsets(pixels.points, stop(centres), self.from_offset)
        features = self.at_pixel(tf.nn.relu(hidden))
        appeal = tf.cast(self.attention(features), tf.float32)[..., 0]
        unexplained = stop(tf.reduce_sum(tf.square(pixels.values - seen.mixture.components.loc[:, 0]), axis=-1))
        salience = tf.math.log(1e-3 + tf.minimum(unexplained[:, None] / self.pixel_scale**2, 1)) * is_object
        weights = tf.nn.softmax(appeal + log_shares + salience, axis=-1)  # [B,K,P]
        pooled = (weights[:, :, None] @ tf.cast(features, tf.float32))[:, :, 0]
        middles, summary = anchors.summarize(weights, pixels)
        kind = tf.zeros_like(pooled[..., :1]) + is_object
        step = self.refiner(tf.concat([pooled, kind, 3 * stop(middles - centres), summary, vectors], axis=-1))
        mean, raw = tf.split(tf.cast(step, tf.float32), 2, axis=-1)
        places = (middles / self.spread + 0.1 * mean[..., :2]) * is_object
        looks = belief.posterior[..., 2 : self.latent_size] + mean[..., 2:]
        return Belief(tf.concat([places, looks, raw], axis=-1), belief.memory)

    def whole(self, image: tf.Tensor) -> Pixels:
        return all_pixels(image, self.object_size)

    def glance(self, image: tf.Tensor, noise: Tensors | None = None) -> Pixels:
        pixels = self.whole(image)
        total = pixels.values.shape[1]
        if noise is None and total <= self.refined_pixels:
            return pixels
        fixed = fixed_batch(Noise("uniform", (self.refined_pixels,)), 1, tf.shape(image)[0])[0]
        return chosen_pixels(pixels, spread_sample(total, fixed if noise is None else noise["pixels"]))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return super().noise_spec(shapes) | {"pixels": Noise("uniform", (self.scored_pixels,))}

    def log_masks(self, mixture: SpatialMixture, pixels: Pixels) -> tf.Tensor:
        return mixture.log_posterior(pixels.values)
