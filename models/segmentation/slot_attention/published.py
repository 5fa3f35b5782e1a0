"""The published autoencoder around Slot Attention."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, build_in_order, call_in_order, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.slot_attention._clustering_start import amplify, start_as_k_means


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class SlotAutoencoder(SegmentationModel):
    """The published Slot Attention model for object discovery, trained by mean squared error.

    Args:
        iterations: rounds of attention. It may change after training.
        slot_size: the length of a slot's vector, D.
        filters: the filters of each of the encoder's and the decoder's convolutions.
        decoder_convolutions: the number of the decoder's 5×5 layers at full size.
        decoder_doublings: the number of the decoder's upsampling layers, which come first: transposed convolutions of
            stride 2.
        clustering_start: whether the initial weights make the attention a soft k-means, with strong embeddings of
            position. Far more seeds then find objects.
        **kwargs: these and `num_slots` are those of `SegmentationModel`, which also gives the call shapes. `min_slots`
            must be 0.

    Example:
        >>> SlotAutoencoder(num_slots=3, filters=8)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    Reference: Locatello et al., "Object-Centric Learning with Slot Attention", 2020.
    """

    def __init__(
        self,
        num_slots: int = 4,
        iterations: int = 3,
        slot_size: int = 64,
        filters: int = 32,
        decoder_convolutions: int = 3,
        decoder_doublings: int = 0,
        clustering_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(filters=filters, decoder_convolutions=decoder_convolutions)
        if self.min_slots:
            raise ValueError("min_slots must be 0: the published Slot Attention always uses every slot.")
        policy = self.dtype_policy
        convolution = {"padding": "same", "activation": "relu", "dtype": policy}
        self.encoder = [
            *(keras.layers.Conv2D(filters, 5, **convolution, name=f"conv_{index}") for index in range(4)),
            layers.PositionEmbedding(dtype=policy, name="position"),
            keras.layers.Reshape((-1, filters), dtype=policy, name="flatten"),
            keras.layers.LayerNormalization(dtype=policy, name="norm"),
            Mlp([filters, filters], dtype=policy, name="mlp"),
        ]
        self.attention = layers.SlotAttention(num_slots, slot_size, iterations, dtype=policy, name="attention")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        height, width, channels = self.image_shape
        self.attention.build(build_in_order(self.encoder, image_shape))
        sizes = (channels + 1, self.filters, self.decoder_convolutions, self.decoder_doublings)
        self.decoder = layers.BroadcastDecoder((height, width), *sizes, dtype=self.dtype_policy, name="decoder")
        self.decoder.build((None, None, self.slot_size))
        if self.clustering_start:
            start_as_k_means(self.attention)
            amplify(self.encoder, self.decoder)

    def start_noise(self) -> Noise:
        return Noise("normal", (self.num_slots, self.slot_size))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return {"start": self.start_noise()}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return {"loss": self._autoencode(unit_pixels(batch["image"]), noise["start"])[1]}

    def infer(self, image: tf.Tensor, noise: tf.Tensor, active: tf.Tensor) -> Tensors:
        outputs, error = self._autoencode(image, noise)
        # Squared error is the negative log-likelihood of Gaussian pixels with unit variance.
        log_likelihood = -0.5 * math.prod(self.image_shape) * (error + math.log(2 * math.pi))
        return outputs | {"log_likelihood": log_likelihood}

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        signed, mask_logits = self.split_canvas(self.decoder(codes))
        return (signed + 1) / 2, mask_logits

    def _autoencode(self, image: tf.Tensor, noise: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        signed = 2 * image - 1
        slots = self.attention(call_in_order(self.encoder, signed), noise=noise)["slots"]
        drawn = tf.cast(self.decoder(slots), tf.float32)  # [B,K,H,W,C+1]
        masks = tf.nn.softmax(drawn[..., -1], axis=1)
        mixed = tf.reduce_sum(masks[..., None] * drawn[..., :-1], axis=1)
        reconstruction = tf.clip_by_value((mixed + 1) / 2, 0, 1)
        outputs = {"masks": masks, "reconstruction": reconstruction, "slots": tf.cast(slots, tf.float32)}
        return outputs, tf.reduce_mean(tf.square(mixed - signed), axis=(1, 2, 3))
