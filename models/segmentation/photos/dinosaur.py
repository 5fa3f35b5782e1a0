"""DINOSAUR: Slot Attention that learns by reconstructing a pretrained network's features."""

import math
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.common import Mlp, Shape, check_positive_integers
from objectwise.layers.slot_attention import SlotAttention
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise, fixed_batch
from objectwise.models.segmentation.photos import _pixels
from objectwise.models.segmentation.photos.base import PhotoModel


@keras.saving.register_keras_serializable("objectwise")
class Dinosaur(PhotoModel):
    """Splits photographs into K slots, from which an MLP reconstructs the backbone's features.

    The defaults are the published ones.
    The decoder learns a vector for each place of a square grid. Training takes the centre square of each image, and
    inference stretches the whole image to a square. A slot's score is the mean of its mask over its own patches.

    Args:
        num_slots: K. No weight depends on it, on `iterations` or on `top_k`.
        patches: a square number.
        slot_size: D.
        iterations: of Slot Attention.
        encoder_size: hidden width of the MLP before Slot Attention.
        hidden_size: width of the decoder's three hidden layers.
        top_k: each patch is decoded only from this many slots, those that attend to it most. 0 uses all.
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
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, patches=patches, **kwargs)
        check_positive_integers(encoder_size=encoder_size, hidden_size=hidden_size)
        self.side = math.isqrt(patches)
        if self.side**2 != patches:
            raise ValueError(f"patches must be a square number, such as {self.side**2}, not {patches}.")
        if top_k < 0:
            raise ValueError(f"top_k must be 0 or more, not {top_k}.")
        self.slot_size, self.iterations, self.top_k = slot_size, iterations, top_k
        self.encoder_size, self.hidden_size = encoder_size, hidden_size
        policy = self.dtype_policy
        self.norm = keras.layers.LayerNormalization(dtype=policy, name="norm")
        self.encoder = Mlp([encoder_size, slot_size], dtype=policy, name="encoder")
        self.attention = SlotAttention(num_slots, slot_size, iterations, 4 * slot_size, dtype=policy, name="attention")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        small = keras.initializers.RandomNormal(stddev=0.02)
        self.places = self.add_weight(shape=(self.patches, self.slot_size), initializer=small, name="places")
        self.decoder = Mlp([*[self.hidden_size] * 3, self.feature_size + 1], dtype=self.dtype_policy, name="decoder")
        for layer in (self.norm, self.encoder):
            layer.build((None, None, self.feature_size))
        for layer in (self.attention, self.decoder):
            layer.build((None, None, self.slot_size))

    def _features(self, pixels: tf.Tensor) -> tf.Tensor:
        features = self.describe(pixels, tf.constant([self.side, self.side]))["features"]
        return tf.reshape(features, (-1, self.patches, features.shape[-1]))

    def patch_inputs(self, batch: Tensors) -> Tensors:
        side = tf.reduce_min(tf.shape(batch["image"])[1:3])
        square = tf.image.resize_with_crop_or_pad(_pixels.rgb(batch["image"]), side, side)
        return {"features": tf.cast(self._features(square), tf.float16)}

    def noise_spec(self, shapes: Any) -> dict[str, Noise]:
        return {"slots": Noise("normal", (self.num_slots, self.slot_size))}

    def reconstruct(self, features: tf.Tensor, noise: tf.Tensor) -> Tensors:
        """Returns `slots` [B,K,D], `masks` [B,N,K] and the `features` [B,N,C] that they decode to."""
        found = self.attention(self.encoder(self.norm(features)), noise)
        count = min(self.top_k or self.num_slots, self.num_slots)
        chosen = tf.one_hot(tf.math.top_k(tf.transpose(found["attention"], (0, 2, 1)), count).indices, self.num_slots)
        slots = tf.einsum("bnjk,bkd->bnjd", tf.cast(chosen, found["slots"].dtype), found["slots"])  # [B,N,count,D]
        decoded = tf.cast(self.decoder(slots + tf.cast(self.places, slots.dtype)[:, None]), tf.float32)
        alpha = tf.nn.softmax(decoded[..., -1])
        return {
            "slots": tf.cast(found["slots"], tf.float32),
            "masks": tf.reduce_sum(alpha[..., None] * chosen, axis=2),
            "features": tf.reduce_sum(alpha[..., None] * decoded[..., :-1], axis=2),
        }

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        features = tf.cast((batch if "features" in batch else self.patch_inputs(batch))["features"], tf.float32)
        return {
            "loss": tf.reduce_mean((self.reconstruct(features, noise["slots"])["features"] - features) ** 2, (1, 2))
        }

    def split(self, image: tf.Tensor) -> Tensors:
        noise = fixed_batch(self.noise_spec({})["slots"], 1, tf.shape(image)[0])[0]
        found = self.reconstruct(self._features(_pixels.rgb(image)), noise)
        won = tf.one_hot(tf.argmax(found["masks"], axis=-1), self.num_slots)
        return {
            "masks": tf.reshape(tf.transpose(found["masks"], (0, 2, 1)), (-1, self.num_slots, self.side, self.side)),
            "slots": found["slots"],
            "scores": tf.math.divide_no_nan(tf.reduce_sum(won * found["masks"], 1), tf.reduce_sum(won, 1)),
        }

    def get_config(self) -> dict[str, Any]:
        names = ("slot_size", "iterations", "encoder_size", "hidden_size", "top_k")
        return super().get_config() | {name: getattr(self, name) for name in names}
