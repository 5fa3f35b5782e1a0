"""MONet with its published networks."""

from typing import Any

import keras
import tensorflow as tf

from objectwise import layers
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, build_in_order, call_in_order, check_positive_integers
from objectwise.layers.loops import scan
from objectwise.layers.segmentation.mask_attention import UNet, break_stick
from objectwise.models.segmentation.monet.scopes import ScopeModel
from objectwise.models.segmentation.shared.pixels import Pixels


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Monet(ScopeModel):
    """MONet with a U-Net for attention, a convolutional encoder and a broadcast decoder.

    Args:
        filters: the filters of the narrowest convolutions. The wide ones have twice as many.
        blocks: the U-Net's depth, each way. 5 suits images of 64 pixels, and 6 suits 128.
        decoder_gain: multiplies the initial weights of the decoder's first layer. Above 1, sharp edges appear sooner.
        **kwargs: those of `ScopeModel`, which also gives the call shapes.

    Example:
        >>> Monet(num_slots=3, filters=4, blocks=2)(tf.zeros((2, 12, 16, 3), tf.uint8))["masks"].shape
        TensorShape([2, 3, 12, 16])

    Reference: Burgess et al., "MONet: Unsupervised Scene Decomposition and Representation", 2019.
    """

    def __init__(self, filters: int = 32, blocks: int = 5, decoder_gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(filters=filters, blocks=blocks)
        policy = self.dtype_policy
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
        self.decoder.stack[0].kernel.assign(self.decoder_gain * self.decoder.stack[0].kernel)

    def _beside_image(self, pixels: Pixels, log_masks: tf.Tensor) -> tf.Tensor:
        """Returns [B*K,H,W,C+1], from log masks [B,K,P]."""
        joined = tf.concat([pixels.values[:, None] + tf.zeros_like(log_masks)[..., None], log_masks[..., None]], -1)
        return tf.reshape(joined, (-1, *self.image_shape[:2], joined.shape[-1]))

    def attend(self, pixels: Pixels) -> tf.Tensor:
        def take_mask(_: Any, log_scope: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            logits = tf.cast(self.attention(self._beside_image(pixels, log_scope[:, None])), tf.float32)
            return break_stick(log_scope, tf.reshape(logits, (-1, log_scope.shape[1])))[::-1]

        log_scope, log_masks = scan(take_mask, tf.zeros_like(pixels.values[..., 0]), self.num_slots - 1)
        return tf.concat([log_masks, log_scope[:, None]], axis=1)

    def encode(self, pixels: Pixels, log_masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        encoded = tf.cast(call_in_order(self.encoder, self._beside_image(pixels, log_masks)), tf.float32)
        mean, raw = tf.split(tf.reshape(encoded, (-1, self.num_slots, 2 * self.latent_size)), 2, axis=-1)
        return mean, tf.nn.softplus(raw) + 1e-5

    def decode(self, codes: tf.Tensor, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        colors, mask_logits = self.split_canvas(self.decoder(codes))
        return tf.sigmoid(colors), mask_logits
