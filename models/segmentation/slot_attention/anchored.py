"""An autoencoder around Slot Attention whose slots have a place in the image. It learns on a laptop."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, build_in_order, call_in_order, check_positive, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.segmentation.base import SegmentationModel, only_active, with_segmentation
from objectwise.models.segmentation.shared import runs
from objectwise.models.segmentation.shared.anchors import is_object
from objectwise.models.segmentation.shared.background import draw_plane, fit_plane
from objectwise.models.segmentation.shared.pixels import Pixels, all_pixels, chosen_pixels, spread_sample
from objectwise.models.segmentation.slot_attention import _search

_SALIENCE_WEIGHT = 0.1
_FITTED_EVERY = 7  # Pixels. A prime, so that they seldom line up in columns.
_FAINTEST_CONTRAST = 0.1  # A pixel with less is taken for the background, when pixels are sampled for the search.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class AnchoredSlotAutoencoder(SegmentationModel):
    """Slot Attention with a background slot and slot-relative coordinates, trained as a mixture of Gaussian pixels.

    Args:
        num_slots: the number of slots, K, with the background as slot 0. At most 255. It may change after training.
        iterations: rounds of attention. It may change after training.
        slot_size: the length of a slot's vector, D.
        filters: the filters of each of the encoder's convolutions.
        encoder_convolutions: the encoder's depth: one 5×5 convolution with the `stride`, and then 3×3 ones.
        hidden_size: the decoder's width.
        object_size: the width of a typical object, in pixels.
        num_colors: how many colours one object may have.
        pixel_scale: the standard deviation of a pixel about its slot's colour.
        scored_pixels: how many pixels of each image a training step decodes.
        split_penalty: raise it if objects come in pieces, and lower it if they merge or vanish. It weighs the square
            roots of the objects' areas in the loss, so that spare slots learn to stay empty.
        stride: the distance between the cells that slots attend to, in pixels.
        patterns: whether a slot also sees how its features vary across it, for objects of several colours.
        penalty_warmup: the steps over which `split_penalty` rises from 0, so that slots learn to draw before it acts.
        fit_background: whether a colour gradient is fitted to each image's background, and only a correction is
            learned. Slot 0 holds the fit.
        background_scale: the standard deviation of a pixel of the background. 0 uses `pixel_scale`. Raise it for a
            noisy background. If it is the smaller, objects take all that the background does not explain, and where a
            pixel lies counts for more than its colour.
        **kwargs: those of `SegmentationModel`, which also gives the call shapes.

    With `min_slots`, the number of slots is searched for, and the runs are compared on a sample of the pixels.
    `best_run(model.infer, image)` tries every number on all pixels.

    It also returns `centres` [B,K,2]: (row, column) from the middle of the image, in object widths.

    Example:
        >>> AnchoredSlotAutoencoder(num_slots=3)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    References: see `layers.AnchoredSlotAttention`.
    """

    fewest_slots = 2
    background_slot = 0

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 4,
        slot_size: int = 32,
        filters: int = 32,
        encoder_convolutions: int = 2,
        hidden_size: int = 64,
        object_size: float = 17.0,
        num_colors: int = 1,
        pixel_scale: float = 0.2,
        scored_pixels: int = 192,
        split_penalty: float = 0.0,
        stride: int = 2,
        patterns: bool = False,
        penalty_warmup: int = 0,
        fit_background: bool = False,
        background_scale: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(
            filters=filters, hidden_size=hidden_size, num_colors=num_colors, scored_pixels=scored_pixels
        )
        check_positive_integers(encoder_convolutions=encoder_convolutions, stride=stride)
        check_positive(object_size=object_size, pixel_scale=pixel_scale)
        policy = self.dtype_policy
        self.encoder = [
            keras.layers.Conv2D(filters, size, step, "same", activation="relu", dtype=policy, name=f"conv_{index}")
            for index, (size, step) in enumerate([(5, stride)] + [(3, 1)] * (encoder_convolutions - 1))
        ]
        self.attention = layers.AnchoredSlotAttention(
            num_slots, stride / object_size, slot_size, iterations, patterns=patterns, dtype=policy, name="attention"
        )

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.attention.build(build_in_order(self.encoder, (*image_shape[:-1], 2 * image_shape[-1])))
        if self.fit_background and self.slot_size < 3 * image_shape[-1]:
            raise ValueError(f"With fit_background, slot_size must be at least {3 * image_shape[-1]}.")
        self.decoder = layers.AnchoredDecoder(
            image_shape[-1], self.hidden_size, self.num_colors, dtype=self.dtype_policy, name="decoder"
        )
        self.decoder.build((None, None, self.slot_size))

    def start_noise(self) -> Noise:
        return Noise("uniform", (self.num_slots - 1,))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"start": self.start_noise(), "pixels": Noise("uniform", (self.scored_pixels,))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        image = unit_pixels(batch["image"])
        chosen = spread_sample(math.prod(self.image_shape[:2]), noise["pixels"])
        pixels, points = chosen_pixels(self.whole(image), chosen)
        found = self._attend(self._encode(image), noise["start"], active=None)
        mixture = self._mixture(found, points, active=None)
        misfit = -mixture.log_prob(pixels) / self.scored_pixels
        shares = tf.exp(mixture.log_posterior(pixels))  # [B,K,P]
        pieces = tf.reduce_sum(tf.sqrt(tf.reduce_mean(shares[:, 1:], axis=2) + 1e-4), axis=1)

        # Salience learns what the background cannot explain, so that slots start there. A pixel that the background
        # won only for want of a slot still counts as foreground, or an object that was missed would stay missed.
        error = tf.reduce_sum(tf.square(pixels - mixture.components.mean()[:, 0]), axis=-1)
        foreground = tf.stop_gradient(
            1 - shares[:, 0] * tf.exp(-0.5 * error / (self.background_scale or self.pixel_scale) ** 2)
        )
        width, stride = self.image_shape[1], self.stride
        cells = chosen // width // stride * math.ceil(width / stride) + chosen % width // stride
        salience = tf.gather(found["salience"], cells, batch_dims=1)
        surprise = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(foreground, salience), axis=1)
        ramp = tf.minimum((tf.cast(step, tf.float32) + 1) / max(self.penalty_warmup, 1), 1) ** 2
        loss = misfit + ramp * self.split_penalty * pieces + _SALIENCE_WEIGHT * surprise
        return {"loss": loss, "negative_log_likelihood": misfit}

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        return self._describe(self._attend(self._encode(image), noise, active), image, active)

    def call(self, image: tf.Tensor) -> Tensors:
        image = self.checked_pixels(image)
        encoded = self._encode(image)  # Once, for all runs.

        def infer(image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
            return self._describe(self._attend(encoded, noise, active), image, active)

        if self._fewest_tried == self.num_slots:
            return with_segmentation(self.best_run(infer, image))
        found = self._search(encoded, image)
        active = tf.range(self.num_slots) < found["count"][:, None]
        outputs = self._describe(found, image, active)
        return with_segmentation(outputs | {"slots": outputs["slots"] * tf.cast(active, tf.float32)[..., None]})

    def _search(self, encoded: Tensors, image: tf.Tensor) -> Tensors:
        """Returns the best run's `slots`, `centres` and `count`. Runs are judged on a fixed sample of the pixels."""
        contrast = tf.reduce_max(tf.abs(self.whole(encoded["contrast"]).values), axis=-1)
        chosen, weights = _search.judged_pixels(contrast > _FAINTEST_CONTRAST)
        needed = {key: encoded[key] for key in encoded if key != "contrast"}, chosen_pixels(self.whole(image), chosen)
        start = runs.starts(self.start_noise(), self.restarts)

        def attempt(counts: tf.Tensor, restart: tf.Tensor) -> runs.Run:
            width, flat = counts.shape[1], tf.reshape(counts, (-1, 1))  # The candidates run as one batch.
            (copies, judged), weight = tf.nest.map_structure(lambda x: tf.repeat(x, width, axis=0), (needed, weights))
            active, noise = tf.range(self.num_slots) < flat, start(restart) + tf.zeros_like(flat, tf.float32)
            found = self._attend(copies, noise, active)
            log_joint = self._mixture(found, judged.points, active).log_joint(judged.values)
            log_likelihood = tf.reduce_sum(weight * tf.reduce_logsumexp(log_joint, axis=1), axis=1)
            scores = log_likelihood - self.slot_cost * tf.cast(flat[:, 0], tf.float32)
            kept = runs.Run(scores, {key: found[key] for key in ("slots", "centres")})
            return tf.nest.map_structure(lambda x: tf.reshape(x, (-1, width, *x.shape[1:])), kept)

        limits = self._fewest_tried, self.num_slots, self.restarts
        return _search.best_candidate(attempt, *limits, tf.shape(image)[0]).found

    def _describe(self, found: Tensors, image: tf.Tensor, active: tf.Tensor) -> Tensors:
        pixels, points = self.whole(image)
        mixture = self._mixture(found, points, active)
        return self.pictures(mixture.log_posterior(pixels), mixture.mean()) | {
            "slots": found["slots"],
            "centres": found["centres"],
            "log_likelihood": mixture.log_prob(pixels),
        }

    def whole(self, image: tf.Tensor) -> Pixels:
        return all_pixels(image, self.object_size)

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        drawn = self.decoder(codes[..., :-2], codes[..., -2:], points)
        colors, channels = drawn["colors"], self.image_shape[-1]
        if self.fit_background:
            fitted = draw_plane(tf.reshape(codes[:, 0, : 3 * channels], (-1, 3, channels)), points)
            colors += (1 - is_object(codes.shape[1])[..., None]) * fitted[:, None]
        return colors, drawn["mask_logits"]

    def _encode(self, image: tf.Tensor) -> Tensors:
        """Returns `features`, the `contrast` with the background, and any fitted `plane` of its colours [B,1,3C]."""
        if self.fit_background:
            whole = self.whole(image)
            plane = fit_plane(Pixels(whole.values[:, ::_FITTED_EVERY], whole.points[:, ::_FITTED_EVERY]))
            contrast = 2 * (image - tf.reshape(draw_plane(plane, whole.points), (-1, *self.image_shape)))
            fitted = {"plane": tf.reshape(plane, (-1, 1, 3 * self.image_shape[-1]))}
        else:  # Less its mean, an object stands out from any background.
            contrast, fitted = image - tf.reduce_mean(image, axis=(1, 2), keepdims=True), {}
        features = call_in_order(self.encoder, tf.concat([image, contrast], axis=-1))
        return fitted | {"features": features, "contrast": contrast}

    def _attend(self, encoded: Tensors, noise: tf.Tensor, active: tf.Tensor | None) -> Tensors:
        found = dict(self.attention(encoded["features"], noise=noise, active=active))
        slots = tf.cast(found["slots"], tf.float32)
        if "plane" in encoded:
            first = tf.concat([encoded["plane"], slots[:, :1, encoded["plane"].shape[-1] :]], axis=-1)
            slots = tf.concat([first, slots[:, 1:]], axis=1)
        return found | {"slots": slots}

    def _mixture(self, found: Tensors, points: tf.Tensor, active: tf.Tensor | None) -> SpatialMixture:
        colors, logits = self.decode(self.codes(found), points)
        scales = self.pixel_scale
        if self.background_scale:
            scales = tf.where(is_object(self.num_slots)[..., None] > 0, scales, self.background_scale)
        return SpatialMixture(only_active(logits, active), tfp.distributions.Normal(colors, scales))
