"""The spatial broadcast decoder."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, build_in_order, call_in_order, check_axes, check_positive_integers
from objectwise.layers.position_embedding import PositionEmbedding


@keras.saving.register_keras_serializable("objectwise")
class BroadcastDecoder(keras.Layer):
    """Draws each slot on its own canvas: tiles it over a grid, adds the position and convolves.

    Args:
        image_size: (height, width) of the canvas.
        channels: of the output; colours plus one mask logit, usually.
        filters: of the hidden layers.
        num_convolutions: 5×5 layers at full size, before the last 3×3 one.
        num_doublings: 5×5 transposed convolutions of stride 2 that come first. Each halves the grid.

    Call shapes: slots [B,K,D] in, [B,K,height,width,channels] out.

    Example:
        >>> tuple(BroadcastDecoder((10, 12), channels=4, filters=8)(keras.ops.ones((2, 3, 16))).shape)
        (2, 3, 10, 12, 4)

    Reference: Watters et al., "Spatial Broadcast Decoder", 2019, in the form of Locatello et al., 2020.
    """

    def __init__(
        self,
        image_size: tuple[int, int],
        channels: int = 4,
        filters: int = 32,
        num_convolutions: int = 3,
        num_doublings: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        height, width = image_size
        check_positive_integers(
            height=height, width=width, channels=channels, filters=filters, num_convolutions=num_convolutions
        )
        if num_doublings < 0:
            raise ValueError(f"num_doublings must be 0 or more, not {num_doublings}.")
        self.image_size, self.channels, self.filters = (height, width), channels, filters
        self.num_convolutions, self.num_doublings = num_convolutions, num_doublings
        self.grid_size = tuple(-(-side // 2**num_doublings) for side in image_size)
        hidden = {"padding": "same", "activation": "relu", "dtype": self.dtype_policy}
        self.stack = [
            PositionEmbedding(dtype=self.dtype_policy, name="position"),
            *(keras.layers.Conv2DTranspose(filters, 5, 2, **hidden, name=f"up_{i}") for i in range(num_doublings)),
            *(keras.layers.Conv2D(filters, 5, **hidden, name=f"conv_{i}") for i in range(num_convolutions)),
            keras.layers.Conv2D(channels, 3, padding="same", dtype=self.dtype_policy, name="out"),
        ]

    def build(self, slots_shape: Shape) -> None:
        check_axes(self, slots_shape, "batch", "slots", "slot size")
        build_in_order(self.stack, (None, *self.grid_size, slots_shape[-1]))

    def call(self, slots: Tensor) -> Tensor:
        _, num_slots, slot_size = ops.shape(slots)
        height, width = self.image_size
        tiled = ops.tile(ops.reshape(slots, (-1, 1, 1, slot_size)), (1, *self.grid_size, 1))  # [B*K,h,w,D]
        canvas = call_in_order(self.stack, tiled)[:, :height, :width]
        return ops.reshape(canvas, (-1, num_slots, height, width, self.channels))

    def compute_output_shape(self, slots_shape: Shape) -> Shape:
        return (*slots_shape[:2], *self.image_size, self.channels)

    def get_config(self) -> dict[str, Any]:
        names = ("image_size", "channels", "filters", "num_convolutions", "num_doublings")
        return super().get_config() | {name: getattr(self, name) for name in names}
