"""A pointwise decoder that draws each object about its own centre."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.geometry import OFFSET_FEATURES, project_offsets, squared_distances
from objectwise.layers.masks import takes_masks, without_masked


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@takes_masks("slots")
class AnchoredDecoder(keras.Layer):
    """Draws slot 0 as a background that changes linearly across the image, and each other slot as one object.

    An object has few colours times a shading, so one slot cannot explain two objects that look different.
    Every point is drawn on its own, so training may score a sample of the pixels. Lengths are in object widths.

    Args:
        channels: C, of the image.
        hidden_size: the width of the network that runs at every point.
        num_colors: how many colours one object may have.
        normalize: pass the slots through layer normalisation. Latents with a prior need none.

    Call shapes: `slots` [B,K,D], `centres` [B,K,2] and `points` [B,P,2] in; `colors` [B,K,P,C] and
    `mask_logits` [B,K,P] out. A masked slot's logits are so low that it gets no share of any point.

    Example:
        >>> ones = keras.ops.ones
        >>> tuple(AnchoredDecoder(channels=3)(ones((2, 4, 16)), ones((2, 4, 2)), ones((2, 50, 2)))["colors"].shape)
        (2, 4, 50, 3)

    Reference: slot-relative coordinates follow Biza et al., "Invariant Slot Attention", 2023.
    """

    def __init__(
        self, channels: int = 3, hidden_size: int = 64, num_colors: int = 1, normalize: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # Coordinates stay float32.
        check_positive_integers(channels=channels, hidden_size=hidden_size, num_colors=num_colors)
        policy, small = self.dtype_policy, keras.initializers.RandomNormal(stddev=0.05)
        self.norm = (keras.layers.LayerNormalization if normalize else keras.layers.Identity)(dtype=policy, name="norm")
        self.background = keras.layers.Dense(3 * channels, kernel_initializer="zeros", dtype=policy, name="background")
        self.palette = keras.layers.Dense(num_colors * channels, dtype=policy, name="palette")
        self.from_slot = Mlp([2 * hidden_size, hidden_size], dtype=policy, name="from_slot")
        self.from_offset = keras.layers.Dense(hidden_size, use_bias=False, dtype=policy, name="from_offset")
        self.at_point = Mlp([hidden_size, 1 + num_colors], small, dtype=policy, name="at_point")

    def build(self, slots_shape: Shape) -> None:
        check_axes(self, slots_shape, "batch", "slots", "slot size")
        check_fixed(self, slots_shape, "slot size")
        for layer in (self.norm, self.background, self.palette, self.from_slot):
            layer.build((None, None, slots_shape[-1]))
        self.from_offset.build((None, None, None, OFFSET_FEATURES))
        self.at_point.build((None, None, None, self.hidden_size))

    def call(self, slots: Tensor, centres: Tensor, points: Tensor, *, slots_mask: Tensor = None) -> dict[str, Tensor]:
        slots = self.norm(without_masked(slots, slots_mask))
        plane = ops.reshape(ops.cast(self.background(slots[:, :1]), "float32"), (-1, 3, self.channels))
        background = plane[:, :1] + 0.2 * ops.matmul(points, plane[:, 1:])  # [B,P,C]

        objects, centres = slots[:, 1:], centres[:, 1:]
        hidden = project_offsets(points, centres, self.from_offset.kernel, self.from_slot(objects))  # [B,K-1,P,hidden]
        drawn = ops.cast(self.at_point(ops.relu(hidden)), "float32")
        palette = ops.sigmoid(ops.cast(self.palette(objects), "float32"))
        palette = ops.reshape(palette, (-1, ops.shape(objects)[1], self.num_colors, self.channels))
        # Each colour competes with black for a point, which is what shades it.
        shares = ops.exp(drawn[..., 1:] + 1 - ops.softplus(ops.logsumexp(drawn[..., 1:] + 1, axis=-1, keepdims=True)))
        mask_logits = drawn[..., 0] + 1 - 4 * squared_distances(centres, points)
        return {
            "colors": ops.concatenate([background[:, None], ops.matmul(shares, palette)], axis=1),
            "mask_logits": without_masked(ops.pad(mask_logits, [(0, 0), (1, 0), (0, 0)]), slots_mask, -1e9),
        }

    def compute_mask(self, slots: Tensor, mask: Tensor = None) -> None:
        return None  # The logits say which slots are padding.

    def compute_output_spec(self, slots: Tensor, centres: Tensor, points: Tensor) -> dict[str, Tensor]:
        shape = (*slots.shape[:2], points.shape[1])
        return {
            "colors": keras.KerasTensor((*shape, self.channels), "float32"),
            "mask_logits": keras.KerasTensor(shape, "float32"),
        }
