"""HART's spatial attention."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks

_NARROWEST = 0.6  # Pixels.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class GaussianAttention(keras.Layer):
    """Reads a glimpse of each box through a grid of Gaussians, whose width is half their spacing, or 0.6 pixels.

    It first picks twice the glimpse's rows and columns from the image, so its cost does not grow with the image or the
    box. While a box is smaller than that, these are all its pixels. Beyond a border, an image repeats its edge.

    Args:
        size: the glimpse's height and width.

    Call shapes: images [B,H,W,C] of any type, and boxes [B,K,4] (x, y, width, height, in pixels from 0) in; float32
    [B,K,height,width,C] out, in the images' units and differentiable in both inputs.

    Example:
        >>> glimpses = GaussianAttention((4, 6))(keras.ops.ones((1, 90, 120, 3)), keras.ops.ones((1, 2, 4)) * 20)
        >>> tuple(glimpses.shape)
        (1, 2, 4, 6, 3)

    References: Kahou et al., "RATM: Recurrent Attentive Tracking Model", 2015; Kosiorek, Bewley and Posner,
    "Hierarchical Attentive Recurrent Tracking", 2017.
    """

    def __init__(self, size: Sequence[int] = (32, 32), **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        if len(size) != 2:
            raise ValueError(f"size must be a height and a width, not {size!r}.")
        check_positive_integers(height=size[0], width=size[1])
        self.size = tuple(size)

    def build(self, images_shape: Shape, boxes_shape: Shape) -> None:
        check_axes(self, images_shape, "batch", "height", "width", "channels")
        check_fixed(self, images_shape, "channels")
        check_axes(self, boxes_shape, "batch", "objects", "box")

    def call(self, images: Tensor, boxes: Tensor) -> Tensor:
        (batch, height, width, _), channels = ops.shape(images), images.shape[-1]
        left, top, across, down = ops.unstack(ops.cast(boxes, "float32"), 4, axis=-1)
        rows, by_row = _filters(top, down, self.size[0], height)
        columns, by_column = _filters(left, across, self.size[1], width)
        rows += ops.arange(batch, dtype="int32")[:, None, None] * height
        picked = ops.take(ops.reshape(images, (-1, channels)), columns[..., None] + rows[:, :, None] * width, axis=0)
        (tall, wide), picked = self.size, ops.cast(picked, "float32")
        narrowed = ops.matmul(by_column, ops.reshape(picked, (-1, 2 * wide, 2 * tall * channels)))
        narrowed = ops.swapaxes(ops.reshape(narrowed, (-1, wide, 2 * tall, channels)), 1, 2)
        glimpses = ops.matmul(by_row, ops.reshape(narrowed, (-1, 2 * tall, wide * channels)))
        return ops.reshape(glimpses, (batch, ops.shape(boxes)[1], tall, wide, channels))

    def compute_output_spec(self, images: Tensor, boxes: Tensor) -> Tensor:
        return keras.KerasTensor((*boxes.shape[:2], *self.size, images.shape[-1]), "float32")


def _filters(start: Tensor, extent: Tensor, count: int, length: Tensor) -> tuple[Tensor, Tensor]:
    """Returns which pixels to pick on one axis [B,K,2*count], and each Gaussian's weights [B*K,count,2*count]."""
    spacing = extent[..., None] / count
    centres = start[..., None] + (ops.arange(count, dtype="float32") + 0.5) * spacing
    steps = (ops.arange(2 * count, dtype="float32") + 0.5 - count) * ops.maximum(spacing * (count + 2) / (2 * count), 1)
    picked = ops.stop_gradient(ops.floor((start + extent / 2)[..., None] + steps))
    distances = (picked[..., None, :] + 0.5 - centres[..., None]) / ops.maximum(spacing / 2, _NARROWEST)[..., None]
    weights = ops.exp(-0.5 * ops.minimum(ops.square(distances), 60))
    weights /= ops.sum(weights, axis=-1, keepdims=True)
    return ops.clip(ops.cast(picked, "int32"), 0, length - 1), ops.reshape(weights, (-1, count, 2 * count))
