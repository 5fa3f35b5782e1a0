"""The encoders and decoders of AIR, SQAIR and the VRNN: dense, or convolutional."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, build_in_order, call_in_order


class Encoder(keras.Layer):
    """Takes [N,H,W,C] through 3×3 convolutions and dense layers, all with ELU.

    The first two convolutions halve the picture or, of more than four, every second one.
    """

    def __init__(self, filters: Sequence[int], widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shared = {"activation": "elu", "dtype": self.dtype_policy}
        strides = [1 + (index % 2 if len(filters) > 4 else index < 2) for index in range(len(filters))]
        self.stack = [
            *(keras.layers.Conv2D(n, 3, strides[i], "same", name=f"conv_{i}", **shared) for i, n in enumerate(filters)),
            keras.layers.Flatten(dtype=self.dtype_policy, name="flatten"),
            *(keras.layers.Dense(n, name=f"dense_{i}", **shared) for i, n in enumerate(widths)),
        ]

    def build(self, inputs_shape: Shape) -> None:
        build_in_order(self.stack, inputs_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.cast(call_in_order(self.stack, inputs), "float32")


class Decoder(keras.Layer):
    """Turns [N,D] into logits [N,*shape]. With `filters`, two sub-pixel convolutions follow the dense layers."""

    def __init__(self, filters: int, widths: Sequence[int], shape: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy, self.shape = self.dtype_policy, tuple(shape)
        self.grid = (*(math.ceil(side / 4) for side in shape[:2]), filters) if filters else self.shape
        self.stack = [keras.layers.Dense(n, "elu", dtype=policy, name=f"dense_{i}") for i, n in enumerate(widths)]
        self.stack.append(keras.layers.Dense(math.prod(self.grid), dtype=policy, name="spread"))
        counts = (4 * filters, 4 * shape[2]) if filters else ()
        self.doublings = [
            keras.layers.Conv2D(n, 3, 1, "same", dtype=policy, name=f"conv_{i}") for i, n in enumerate(counts)
        ]

    def build(self, inputs_shape: Shape) -> None:
        build_in_order(self.stack, inputs_shape)
        for convolution in self.doublings:
            convolution.build((None, None, None, self.grid[2]))

    def call(self, inputs: Tensor) -> Tensor:
        maps = ops.reshape(call_in_order(self.stack, inputs), (-1, *self.grid))
        for convolution in self.doublings:
            (_, height, width, _), channels = maps.shape, convolution.filters // 4
            blocks = ops.reshape(convolution(ops.elu(maps)), (-1, height, width, 2, 2 * channels))
            maps = ops.reshape(ops.swapaxes(blocks, 2, 3), (-1, 2 * height, 2 * width, channels))
        return ops.cast(maps[:, : self.shape[0], : self.shape[1]], "float32")
