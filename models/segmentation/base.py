"""What models that split still images into slots share: restarts, the choice of K, and serving."""

import abc
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from objectwise.data.example import MAX_SLOTS
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import ImageModel
from objectwise.models.core.noise import Noise, seeded_noise
from objectwise.models.segmentation.shared import runs
from objectwise.models.segmentation.shared.pixels import Pixels, all_pixels


@stores_arguments
class SegmentationModel(ImageModel):
    """Splits images [B,H,W,C], uint8 or floats in [0, 1], into K slots.

    Inference runs `restarts` times for each number of slots from `min_slots` to `num_slots`, and keeps for each
    image the run with the best log-likelihood less `slot_cost` for each slot. Slots that it did not use are empty.
    A subclass gives `start_noise` and `infer`, and the objective that `Model` asks for.

    Args:
        num_slots: the number of slots, K, with the background. At most 255. It may change after training.
        min_slots: also try fewer slots, down to so many. 0 always uses all.
        restarts: how often inference runs for each number of slots, from different random starts. The run with the best
            log-likelihood is kept, and the time grows in proportion.
        slot_cost: with `min_slots`, a slot is kept only if it adds so many nats to an image's log-likelihood.

    Returns:
        `segmentation` int32 [B,H,W], `masks` [B,K,H,W], `reconstruction` [B,H,W,C] in [0, 1], `slots` [B,K,D], and
        `log_likelihood` [B].
    """

    fewest_slots = 1
    background_slot: int | None = None  # If no slot is that by design, it is the one with most of the border.

    def __init__(
        self, num_slots: int, min_slots: int = 0, restarts: int = 1, slot_cost: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_slots=num_slots, restarts=restarts)
        if not self.fewest_slots <= num_slots <= MAX_SLOTS:
            raise ValueError(f"num_slots must be from {self.fewest_slots} to {MAX_SLOTS}, not {num_slots}.")
        if min_slots and min_slots < self.fewest_slots:
            raise ValueError(f"min_slots must be 0 or at least {self.fewest_slots}, not {min_slots}.")

    @abc.abstractmethod
    def start_noise(self) -> Noise:
        """Returns the noise that starts one run on one image."""

    @abc.abstractmethod
    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        """Runs once with the `active` slots [B,K], and returns every output but `segmentation`, as float32."""

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each slot's float32 colours [B,K,P,C] and mask logits [B,K,P] at `points`. `render` needs it."""
        raise NotImplementedError(f"{type(self).__name__} cannot draw slots without an image.")

    def whole(self, image: tf.Tensor) -> Pixels:
        """Returns all pixels, with the points that `decode` knows them by."""
        return all_pixels(image)

    def split_canvas(self, canvas: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what `decode` does, from a convolutional decoder's [B,K,H,W,C+1]."""
        _, num_slots, height, width, channels = canvas.shape
        flat = tf.reshape(tf.cast(canvas, tf.float32), (-1, num_slots, height * width, channels))
        colors, mask_logits = tf.split(flat, (channels - 1, 1), axis=-1)  # Slices have far slower gradients.
        return colors, tf.squeeze(mask_logits, -1)

    def codes(self, outputs: Tensors) -> tf.Tensor:
        """Returns all that `render` needs of a call's outputs, [B,K,D']: `slots`, and `centres` if there are any."""
        return tf.concat([outputs[key] for key in ("slots", "centres") if key in outputs], axis=-1)

    def render(self, codes: tf.Tensor, active: tf.Tensor) -> Tensors:
        """Returns the `masks` and `reconstruction` that the `active` [B,K] of some `codes` draw, without an image."""
        colors, mask_logits = self.decode(codes, self.whole(tf.zeros((1, *self.image_shape))).points)
        log_masks = tf.nn.log_softmax(only_active(mask_logits, active), axis=1)
        return self.pictures(log_masks, tf.reduce_sum(tf.exp(log_masks)[..., None] * colors, axis=1))

    def pictures(self, log_masks: tf.Tensor, mixed: tf.Tensor) -> Tensors:
        """Returns `masks` and `reconstruction`, from lists of pixels: [B,K,H*W] and [B,H*W,C]."""
        return {
            "masks": tf.reshape(tf.exp(log_masks), (-1, log_masks.shape[1], *self.image_shape[:2])),
            "reconstruction": tf.reshape(tf.clip_by_value(mixed, 0, 1), (-1, *self.image_shape)),
        }

    def sample(self, image: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """Runs once with all slots, from a start that each of the integers `seed` [B] draws."""
        noise = seeded_noise(self.start_noise(), tf.cast(seed, tf.int32))
        active = tf.ones((tf.shape(noise)[0], self.num_slots), tf.bool)
        return with_segmentation(self.infer(self.checked_pixels(image), noise, active))

    def call(self, image: tf.Tensor) -> Tensors:
        return with_segmentation(self.best_run(self.infer, self.checked_pixels(image)))

    def best_run(self, infer: Callable[..., Tensors], image: tf.Tensor) -> Tensors:
        """Returns, for each image, the outputs of the best run of a function like `infer`."""
        fewest, start = self._fewest_tried, runs.starts(self.start_noise(), self.restarts)

        def run(index: tf.Tensor) -> runs.Run:
            count, batch_size = fewest + index // self.restarts, tf.shape(image)[0]
            noise, active = (
                tf.broadcast_to(value, (batch_size, *value.shape))
                for value in (start(index % self.restarts), tf.range(self.num_slots) < count)
            )
            outputs = infer(image, noise, active)
            outputs["slots"] *= tf.cast(active, tf.float32)[..., None]
            return runs.Run(outputs["log_likelihood"] - self.slot_cost * tf.cast(count, tf.float32), outputs)

        return runs.best_of(run, (self.num_slots - fewest + 1) * self.restarts, lambda index, _: (index,)).found

    @property
    def _fewest_tried(self) -> int:
        return min(self.min_slots or self.num_slots, self.num_slots)

    def compute_metrics(self, x: Any, y: Any, y_pred: Tensors, sample_weight: Any = None) -> Tensors:
        """Compares plain labels with `segmentation`, so that `compile` takes a plain list of metrics."""
        return super().compute_metrics(x, y, y_pred if isinstance(y, dict) else y_pred["segmentation"], sample_weight)


def with_segmentation(outputs: Tensors) -> Tensors:
    return outputs | {"segmentation": tf.argmax(outputs["masks"], axis=1, output_type=tf.int32)}


def only_active(mask_logits: tf.Tensor, active: tf.Tensor | None) -> tf.Tensor:
    """Keeps slots that are not `active` [B,K] from winning any of the pixels [B,K,P]."""
    return mask_logits if active is None else tf.where(active[..., None], mask_logits, -1e9)
