"""The spatial broadcast decoder."""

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
    check_choice,
    check_fixed,
    check_positive_integers,
)
from objectwise.layers.geometry import unit_grid
from objectwise.layers.masks import canvas_mask
from objectwise.layers.position_embedding import PositionEmbedding


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class BroadcastDecoder(keras.Layer):
    """Draws each slot on its own canvas: tiles it over a grid, adds the position and convolves.

    Args:
        image_size: (height, width) of the canvas.
        channels: of the output; colours plus one mask logit, usually.
        filters: of the hidden layers.
        num_convolutions: hidden layers at full size.
        num_doublings: transposed convolutions of stride 2 that come first. Each halves the grid.
        kernel_size: of the hidden layers.
        last_kernel_size: of the linear layer after them.
        activation: of the hidden layers.
        coordinates: append two channels that run from -1 to 1, as IODINE and MONet do, rather than add a learned
            embedding of the position, as Slot Attention does.
        padding: "same", or "valid" to start from a larger grid.
        split_first_layer: compute the first convolution without tiling the slots. The result is the same.

    Call shapes: slots [B,K,D] in, [B,K,height,width,channels] out. A slot's mask passes on to its canvas.

    Example:
        >>> tuple(BroadcastDecoder((10, 12), channels=4, filters=8)(keras.ops.ones((2, 3, 16))).shape)
        (2, 3, 10, 12, 4)

    Reference: Watters et al., "Spatial Broadcast Decoder", 2019. The defaults are those of Locatello et al., 2020.
    """

    def __init__(
        self,
        image_size: tuple[int, int],
        channels: int = 4,
        filters: int = 32,
        num_convolutions: int = 3,
        num_doublings: int = 0,
        kernel_size: int = 5,
        last_kernel_size: int = 3,
        activation: str = "relu",
        coordinates: bool = False,
        padding: str = "same",
        split_first_layer: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        height, width = image_size
        check_positive_integers(
            height=height, width=width, channels=channels, filters=filters, num_convolutions=num_convolutions
        )
        check_positive_integers(kernel_size=kernel_size, last_kernel_size=last_kernel_size)
        if num_doublings < 0:
            raise ValueError(f"num_doublings must be 0 or more, not {num_doublings}.")
        check_choice("padding", padding, ("same", "valid"))
        self.image_size = (height, width)
        margin = (num_convolutions * (kernel_size - 1) + last_kernel_size - 1) * (padding == "valid")
        self.grid_size = tuple(-(-(side + margin) // 2**num_doublings) for side in image_size)
        policy = self.dtype_policy
        hidden = {"filters": filters, "kernel_size": kernel_size, "dtype": policy}
        hidden["activation"] = _elu if activation == "elu" else activation
        # One list, with the embedding first, because that is where `.keras` files keep the weights.
        self.stack = [
            *([] if coordinates else [PositionEmbedding(dtype=policy, name="position")]),
            *(
                keras.layers.Conv2DTranspose(**hidden, strides=2, padding="same", name=f"up_{index}")
                for index in range(num_doublings)
            ),
            *(keras.layers.Conv2D(**hidden, padding=padding, name=f"conv_{i}") for i in range(num_convolutions)),
            keras.layers.Conv2D(channels, last_kernel_size, padding=padding, dtype=policy, name="out"),
        ]

    def build(self, slots_shape: Shape) -> None:
        check_axes(self, slots_shape, "batch", "slots", "slot size")
        check_fixed(self, slots_shape, "slot size")
        build_in_order(self.stack, (None, *self.grid_size, slots_shape[-1] + 2 * self.coordinates))

    def call(self, slots: Tensor) -> Tensor:
        _, num_slots, slot_size = ops.shape(slots)
        height, width = self.image_size
        slots = ops.reshape(slots, (-1, slot_size))
        if self.coordinates:
            position = ops.cast(2 * unit_grid(*self.grid_size) - 1, slots.dtype)[None]
            slots = ops.pad(slots, [(0, 0), (0, 2)])
        else:
            position = self.stack[0](ops.zeros((1, *self.grid_size, slot_size), slots.dtype))
        first, *others = self.stack[not self.coordinates :]
        if self.split_first_layer and not self.num_doublings:
            hidden = self._convolve_untiled(first, slots, position)
        else:
            position = ops.pad(position, [(0, 0)] * 3 + [(slot_size * self.coordinates, 0)])
            hidden = first(slots[:, None, None] + position)  # [B*K,h,w,D] in.
        canvas = call_in_order(others, hidden)
        if tuple(canvas.shape[1:3]) != self.image_size:
            canvas = canvas[:, :height, :width]
        return ops.reshape(canvas, (-1, num_slots, height, width, self.channels))

    def _convolve_untiled(self, layer: keras.layers.Conv2D, slots: Tensor, position: Tensor) -> Tensor:
        """A convolution is linear. The position's share is the same for all slots, and a slot's share at a pixel
        depends only on which of the kernel's taps fall inside the grid."""
        kernel, bias = ops.cast(layer.kernel, slots.dtype), ops.cast(layer.bias, slots.dtype)
        # Only the position's own channels: with AVX2, oneDNN is a hundred times slower on 8n + 2 of them.
        shared = ops.conv(position, kernel[:, :, -position.shape[-1] :], padding=self.padding) + bias
        if self.padding == "valid":
            return layer.activation(shared + ops.matmul(slots, ops.sum(kernel, axis=(0, 1)))[:, None, None])
        rows, columns = (ops.cast(_taps_inside(side, self.kernel_size), slots.dtype) for side in self.grid_size)
        taps = ops.reshape(rows[:, None, :, None] * columns[:, None], (-1, self.kernel_size**2))  # [h*w,taps]
        by_tap = ops.matmul(slots, ops.reshape(ops.moveaxis(kernel, 2, 0), (slots.shape[-1], -1)))
        own = ops.matmul(taps, ops.reshape(by_tap, (-1, self.kernel_size**2, self.filters)))
        return layer.activation(shared + ops.reshape(own, (-1, *self.grid_size, self.filters)))

    def compute_mask(self, slots: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return canvas_mask(mask, self.image_size)

    def compute_output_shape(self, slots_shape: Shape) -> Shape:
        return (*slots_shape[:2], *self.image_size, self.channels)


@ops.custom_gradient
def _elu(inputs: Tensor) -> tuple[Tensor, Any]:
    """Its gradient needs only its output. That saves an exponential, and lets oneDNN fuse it with a convolution."""
    outputs = ops.elu(inputs)

    def gradient(*given: Tensor, upstream: Tensor = None) -> Tensor:  # Keras's backends pass it in different ways.
        return (given[0] if upstream is None else upstream) * (ops.minimum(outputs, 0) + 1)

    return outputs, gradient


def _taps_inside(side: int, kernel_size: int) -> Tensor:
    """Returns booleans [side, kernel_size]."""
    read = ops.arange(side)[:, None] + ops.arange(kernel_size) - (kernel_size - 1) // 2
    return ops.logical_and(read >= 0, read < side)
