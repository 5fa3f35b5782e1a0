"""Layers in a row, and the two convolutional rows of DCGAN's kind that several models are made of."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, build_in_order, call_in_order

REFERENCE_EXAMPLES = 64


class ReferenceNorm(keras.Layer):
    """Batch norm of maps, by the statistics of the first `REFERENCE_EXAMPLES` of a batch.

    It keeps no averages. At inference, put so many fixed examples first, and no other depends on its batch.
    """

    def build(self, inputs_shape: Shape) -> None:
        self.gain = self.add_weight(inputs_shape[-1:], "ones", name="gain")
        self.shift = self.add_weight(inputs_shape[-1:], "zeros", name="shift")

    def call(self, inputs: Tensor) -> Tensor:
        mean, variance = ops.moments(inputs[:REFERENCE_EXAMPLES], [0, 1, 2])
        return (inputs - mean) * ops.rsqrt(variance + 1e-5) * self.gain + self.shift

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape


class Stack(keras.Layer):
    """Layers that feed each other. Unlike `keras.Sequential`, it takes inputs of any size that they do."""

    def __init__(self, stack: Sequence[keras.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stack = list(stack)

    def build(self, input_shape: Shape) -> None:
        build_in_order(self.stack, input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return call_in_order(self.stack, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        for layer in self.stack:
            input_shape = layer.compute_output_shape(input_shape)
        return input_shape


def halvings(widths: Sequence[int], activation: str, dtype: Any, normalized: bool = False) -> list[keras.Layer]:
    """Returns 4×4 convolutions of stride 2, and a layer that flattens the last one's map.

    `normalized` adds `ReferenceNorm` to all but the first.
    """
    stack = []
    for index, width in enumerate(widths):
        is_normed = normalized and index > 0
        own = None if is_normed else activation
        stack.append(keras.layers.Conv2D(width, 4, 2, "same", activation=own, dtype=dtype, name=f"down_{index}"))
        if is_normed:
            stack.append(ReferenceNorm(dtype=dtype, name=f"norm_{index}"))
            stack.append(keras.layers.Activation(activation, dtype=dtype, name=f"activation_{index}"))
    return [*stack, keras.layers.Flatten(dtype=dtype, name="flatten")]


def doublings(
    size: Sequence[int], widths: Sequence[int], activation: str, dtype: Any, normalized: bool = False
) -> list[keras.Layer]:
    """Returns layers from a vector to a map of that `size`, whose `widths[-1]` channels have no activation.

    A dense layer gives the first map, and a transposed convolution doubles each. `normalized` adds `ReferenceNorm`.
    """
    scale = 2 ** (len(widths) - 1)
    rows, columns = (-(-side // scale) for side in size)
    stack = [
        keras.layers.Dense(rows * columns * widths[0], dtype=dtype, name="first"),
        keras.layers.Reshape((rows, columns, widths[0]), dtype=dtype, name="grid"),
    ]
    for index, width in enumerate(widths[1:]):
        stack += [ReferenceNorm(dtype=dtype, name=f"norm_{index}")] if normalized else []
        stack.append(keras.layers.Activation(activation, dtype=dtype, name=f"activation_{index}"))
        stack.append(keras.layers.Conv2DTranspose(width, 4, 2, "same", dtype=dtype, name=f"up_{index}"))
    spare = ((0, rows * scale - size[0]), (0, columns * scale - size[1]))
    return [*stack, keras.layers.Cropping2D(spare, dtype=dtype, name="crop")]
