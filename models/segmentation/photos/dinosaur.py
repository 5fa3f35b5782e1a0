"""DINOSAUR: Slot Attention that learns by reconstructing a pretrained network's features."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, call_in_order, check_positive_integers
from objectwise.layers.geometry import unit_grid
from objectwise.layers.segmentation.slot_attention import SlotAttention
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise, fixed_batch
from objectwise.models.segmentation.photos import rasters
from objectwise.models.segmentation.photos.base import PhotoModel


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Dinosaur(PhotoModel):
    """Splits photographs into K slots, from which an MLP reconstructs the backbone's features.

    The defaults are the published ones.
    The decoder learns a vector for each place of a square grid. Training takes the centre square of each image, and
    inference stretches the whole image to a square. A slot's score is the mean of its mask over its own patches.

    Args:
        num_slots: K, the number of groups in an image. No weight depends on it, on `iterations` or on `top_k`.
        patches: how many patches the backbone sees of an image: a square number, up to 4,096.
        slot_size: D, the length of a slot.
        iterations: the rounds of Slot Attention.
        encoder_size: the hidden width of the MLP before Slot Attention.
        hidden_size: the width of the decoder's three hidden layers.
        top_k: each patch is decoded only from this many slots, those that attend to it most. 0 uses all. With a narrow
            decoder, 3 gives speckled masks.
        scored_patches: training decodes only this many random patches of each image. 0 is all.
        smooth_places: start the decoder's position embedding as slow waves over the grid, and not as faint noise.
        attention_masks: split images by Slot Attention's masks, and not by the decoder's. It may change after training.
        **kwargs: those of `PhotoModel`.

    Reference: Seitzer et al., "Bridging the Gap to Real-World Object-Centric Learning", 2023. `top_k` is from Didolkar
    et al., "Zero-Shot Object-Centric Representation Learning", 2024.
    """

    def __init__(
        self,
        num_slots: int = 7,
        patches: int = 256,
        slot_size: int = 256,
        iterations: int = 3,
        encoder_size: int = 768,
        hidden_size: int = 2048,
        top_k: int = 0,
        scored_patches: int = 0,
        smooth_places: bool = False,
        attention_masks: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, patches=patches, **kwargs)
        check_positive_integers(encoder_size=encoder_size, hidden_size=hidden_size)
        self.side = math.isqrt(patches)
        if self.side**2 != patches:
            raise ValueError(f"patches must be a square number, such as {self.side**2}, not {patches}.")
        if min(top_k, scored_patches) < 0:
            raise ValueError(f"top_k and scored_patches must be 0 or more, not {top_k} and {scored_patches}.")
        policy = self.dtype_policy
        self.norm = keras.layers.LayerNormalization(dtype=policy, name="norm")
        self.encoder = Mlp([encoder_size, slot_size], dtype=policy, name="encoder")
        self.attention = SlotAttention(num_slots, slot_size, iterations, 4 * slot_size, dtype=policy, name="attention")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        first = self._waves if self.smooth_places else keras.initializers.RandomNormal(stddev=0.02)
        self.places = self.add_weight(shape=(self.patches, self.slot_size), initializer=first, name="places")
        self.decoder = Mlp([*[self.hidden_size] * 3, self.feature_size + 1], dtype=self.dtype_policy, name="decoder")
        for layer in (self.norm, self.encoder):
            layer.build((None, None, self.feature_size))
        for layer in (self.attention, self.decoder):
            layer.build((None, None, self.slot_size))

    def _waves(self, shape: Shape, dtype: str) -> tf.Tensor:
        frequencies = keras.random.normal((2, shape[1]), stddev=1.5 * math.pi)
        phases = keras.random.uniform(shape[1:], maxval=2 * math.pi)
        return tf.cast(tf.cos(tf.reshape(unit_grid(self.side, self.side), (-1, 2)) @ frequencies + phases), dtype)

    def _features(self, pixels: tf.Tensor) -> tf.Tensor:
        features = self.describe(pixels, tf.constant([self.side, self.side]))["features"]
        return tf.reshape(features, (-1, self.patches, features.shape[-1]))

    def patch_inputs(self, batch: Tensors) -> Tensors:
        side = tf.reduce_min(tf.shape(batch["image"])[1:3])
        square = tf.image.resize_with_crop_or_pad(rasters.rgb(batch["image"]), side, side)
        return {"features": tf.cast(self._features(square), tf.float16)}

    def noise_spec(self, shapes: Any) -> dict[str, Noise]:
        sample = {"patches": Noise("uniform", (self.patches,))} if self.scored_patches else {}
        return {"slots": Noise("normal", (self.num_slots, self.slot_size))} | sample

    def reconstruct(self, features: tf.Tensor, noise: tf.Tensor, patches: tf.Tensor | None = None) -> Tensors:
        """Returns `slots` [B,K,D], `masks` [B,N,K] and the `features` [B,N,C] that they decode to.

        With the indices of some `patches` [B,N], only those are decoded.
        """
        found = self._attend(features, noise)
        attention, slots = _only(found["masks"], patches), tf.cast(found["slots"], self.compute_dtype)
        count = min(self.top_k or self.num_slots, self.num_slots)
        chosen = tf.one_hot(tf.math.top_k(attention, count).indices, self.num_slots)
        alpha, features = self._decode(slots, chosen, patches)
        return found | {"masks": tf.reduce_sum(alpha * chosen, axis=2), "features": features}

    def _attend(self, features: tf.Tensor, noise: tf.Tensor) -> Tensors:
        found = self.attention(self.encoder(self.norm(features)), noise)
        return {"slots": tf.cast(found["slots"], tf.float32), "masks": tf.transpose(found["attention"], (0, 2, 1))}

    def _decode(self, slots: tf.Tensor, chosen: tf.Tensor, patches: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns alpha [B,N,J,1] of the J slots that are `chosen` [B,N,J,K] for each patch, and their mixed features.

        The first and the last layer are linear, so they need not run for each pair of a slot and a patch.
        """
        first, *middle, last = self.decoder.stack
        kernel, bias, places = (tf.cast(x, slots.dtype) for x in (first.kernel, first.bias, self.places))
        own = tf.einsum("bnjk,bkh->bnjh", tf.cast(chosen, slots.dtype), slots @ kernel)
        placed = places @ kernel + bias
        placed = placed if patches is None else tf.gather(placed, patches)
        hidden = call_in_order(middle, first.activation(own + placed[..., None, :]))
        hidden, kernel, bias = (tf.cast(x, tf.float32) for x in (hidden, last.kernel, last.bias))
        alpha = tf.nn.softmax(tf.reduce_sum(hidden * kernel[:, -1], axis=-1))[..., None]
        return alpha, tf.tensordot(tf.reduce_sum(alpha * hidden, axis=2), kernel[:, :-1], 1) + bias[:-1]

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        features = tf.cast((batch if "features" in batch else self.patch_inputs(batch))["features"], tf.float32)
        count = min(self.scored_patches, self.patches)
        patches = tf.math.top_k(noise["patches"], count).indices if count else None
        decoded = self.reconstruct(features, noise["slots"], patches)["features"]
        return {"loss": tf.reduce_mean((decoded - _only(features, patches)) ** 2, (1, 2))}

    def split(self, image: tf.Tensor) -> Tensors:
        noise = fixed_batch(self.noise_spec({})["slots"], 1, tf.shape(image)[0])[0]
        features = self._features(rasters.rgb(image))
        found = self._attend(features, noise) if self.attention_masks else self.reconstruct(features, noise)
        won = tf.one_hot(tf.argmax(found["masks"], axis=-1), self.num_slots)
        return {
            "masks": tf.reshape(tf.transpose(found["masks"], (0, 2, 1)), (-1, self.num_slots, self.side, self.side)),
            "slots": found["slots"],
            "scores": tf.math.divide_no_nan(tf.reduce_sum(won * found["masks"], 1), tf.reduce_sum(won, 1)),
        }


def _only(values: tf.Tensor, patches: tf.Tensor | None) -> tf.Tensor:
    return values if patches is None else tf.gather(values, patches, batch_dims=1)
