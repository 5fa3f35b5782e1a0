"""The stacks that turn features or pictures into the logits of classes."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, build_in_order
from objectwise.layers.segmentation.ladder import Standardize


class ClassStack(keras.Layer):
    """Takes [N,H,W,C], or [N,F] with no `filters`: 3×3 convolutions, then dense layers, each normalised.

    Args:
        filters: of the convolutions. Those at `strided` halve the picture.
        widths: of the dense layers. The last is linear.
        normalization: "layer" or "batch".
    """

    def __init__(
        self, filters: Sequence[int], strided: Sequence[int], widths: Sequence[int], normalization: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy, self.stack = self.dtype_policy, list[keras.Layer]()
        for index, count in enumerate(filters):
            stride = 2 if index in strided else 1
            kernel = 3 if index else 2 * stride + 1
            self.stack.append(keras.layers.Conv2D(count, kernel, stride, "same", dtype=policy, name=f"conv_{index}"))
            if normalization == "batch":
                self.stack.append(keras.layers.BatchNormalization(dtype=policy, name=f"conv_norm_{index}"))
            self.stack.append(keras.layers.ReLU(dtype=policy, name=f"conv_relu_{index}"))
        self.stack.append(keras.layers.Flatten(dtype=policy, name="flatten"))
        self.stack += [_Hidden(x, normalization, dtype=policy, name=f"hidden_{i}") for i, x in enumerate(widths[:-1])]
        self.out = keras.layers.Dense(widths[-1], dtype=policy, name="out")

    def build(self, inputs_shape: Shape) -> None:
        build_in_order([*self.stack, self.out], inputs_shape)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        for layer in self.stack:
            inputs = layer(inputs)  # Keras passes `training` on.
        return ops.cast(self.out(inputs), "float32")


class _Hidden(keras.Layer):
    def __init__(self, units: int, normalization: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(units, use_bias=False, dtype=self.dtype_policy, name="dense")
        self.norm = Standardize(normalization, dtype=self.dtype_policy, name="norm")

    def build(self, inputs_shape: Shape) -> None:
        self.dense.build(inputs_shape)
        self.norm.build((None, self.dense.units))
        self.bias = self.add_weight((self.dense.units,), "zeros", name="bias")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return ops.relu(self.norm(self.dense(inputs), training=training) + self.bias)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape[0], self.dense.units
