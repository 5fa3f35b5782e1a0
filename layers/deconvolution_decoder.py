"""A decoder that grows a small map by transposed convolutions."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import (
    Shape,
    Tensor,
    build_in_order,
    call_in_order,
    check_axes,
    check_fixed,
    check_positive_integers,
)
from objectwise.layers.masks import canvas_mask

_GRID_CHANNELS = 8


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class DeconvolutionDecoder(keras.Layer):
    """Draws each slot on its own canvas: two dense layers make a small grid, which is doubled in size several times.

    Args:
        image_size: (height, width) of the canvas.
        channels: of the output; colours plus one mask logit, usually.
        filters: of the convolutions.
        num_doublings: transposed convolutions of stride 2. Two plain convolutions follow them.
        kernel_size: of every convolution.
        hidden_size: of the first dense layer.

    Call shapes: slots [B,K,D] in, [B,K,height,width,channels] out. A slot's mask passes on to its canvas.

    Example:
        >>> tuple(DeconvolutionDecoder((10, 12), filters=8, num_doublings=2)(keras.ops.ones((2, 3, 16))).shape)
        (2, 3, 10, 12, 4)

    Reference: Greff et al., "Multi-Object Representation Learning with Iterative Variational Inference", 2019.
    """

    def __init__(
        self,
        image_size: tuple[int, int],
        channels: int = 4,
        filters: int = 64,
        num_doublings: int = 4,
        kernel_size: int = 5,
        hidden_size: int = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        height, width = image_size
        check_positive_integers(height=height, width=width, channels=channels, filters=filters)
        check_positive_integers(num_doublings=num_doublings, kernel_size=kernel_size, hidden_size=hidden_size)
        self.image_size = (height, width)
        rows, columns = (-(-side // 2**num_doublings) for side in image_size)
        policy = self.dtype_policy
        hidden = {"padding": "same", "activation": "elu", "dtype": policy}
        self.stack = [
            keras.layers.Dense(hidden_size, "elu", dtype=policy, name="hidden"),
            keras.layers.Dense(rows * columns * _GRID_CHANNELS, "elu", dtype=policy, name="grid"),
            keras.layers.Reshape((rows, columns, _GRID_CHANNELS), dtype=policy, name="reshape"),
            *(
                keras.layers.Conv2DTranspose(filters, kernel_size, 2, **hidden, name=f"up_{index}")
                for index in range(num_doublings)
            ),
            keras.layers.Conv2D(filters, kernel_size, **hidden, name="conv"),
            keras.layers.Conv2D(channels, kernel_size, padding="same", dtype=policy, name="out"),
        ]

    def build(self, slots_shape: Shape) -> None:
        check_axes(self, slots_shape, "batch", "slots", "slot size")
        check_fixed(self, slots_shape, "slot size")
        build_in_order(self.stack, (None, slots_shape[-1]))

    def call(self, slots: Tensor) -> Tensor:
        _, num_slots, slot_size = ops.shape(slots)
        height, width = self.image_size
        canvas = call_in_order(self.stack, ops.reshape(slots, (-1, slot_size)))[:, :height, :width]
        return ops.reshape(canvas, (-1, num_slots, height, width, self.channels))

    def compute_mask(self, slots: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return canvas_mask(mask, self.image_size)

    def compute_output_shape(self, slots_shape: Shape) -> Shape:
        return (*slots_shape[:2], *self.image_size, self.channels)
