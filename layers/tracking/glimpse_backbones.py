"""The convolutional networks that can be a tracker's V1."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor, build_in_order, check_choice
from objectwise.layers.tracking.resnet import EarlyResNet

# Filters, kernel, stride, padding, and whether max-pooling follows.
_STACKS = {
    "small": ((16, 4, 2, "same", False), (16, 3, 1, "same", False)),
    "kth": ((32, 5, 1, "same", True), (64, 5, 1, "same", False)),
    "alexnet": ((96, 11, 1, "same", True), (256, 5, 1, "same", True), (384, 3, 1, "same", False)),
    "mohart": ((32, 5, 2, "valid", False), (32, 5, 1, "same", False), (64, 5, 2, "same", False)),
}


def named_v1(kind: str, side: int, **kwargs: Any) -> keras.Layer:
    """Returns one of our stacks, "resnet18", or "APPLICATION:LAYER": a `keras.applications` model, up to a layer."""
    application, _, last = kind.partition(":")
    if not last:
        check_choice("v1", kind, (*_STACKS, "resnet18"))
        return _Stack(kind, **kwargs) if kind in _STACKS else EarlyResNet(**kwargs)
    check_choice("v1's application", application, [x for x in dir(keras.applications) if x[0].isupper()])
    whole = getattr(keras.applications, application)(include_top=False, weights=None, input_shape=(side, side, 3))
    return keras.Model(whole.input, whole.get_layer(last).output, name=kwargs["name"])


def normalised(maps: Tensor) -> Tensor:
    """Evens out the long tails of ReLUs in maps [N,h,w,C], and compares each cell with the rest of its glimpse."""
    maps = ops.sqrt(ops.relu(maps) + 0.01)
    maps -= ops.mean(maps, axis=(1, 2), keepdims=True)
    return maps * ops.rsqrt(ops.mean(ops.square(maps), axis=(1, 2, 3), keepdims=True) + 1e-3)


class _PatchConvolution(keras.layers.Conv2D):
    """A "same" convolution as one matrix product. Inside a loop, XLA's own gradient is ten times slower on a CPU."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        (side, _, channels, filters), stride = kernel.shape, self.strides[0]
        height, width = (-(-length // stride) for length in inputs.shape[1:3])
        spare = [(cells - 1) * stride + side - n for cells, n in zip((height, width), inputs.shape[1:3], strict=True)]
        padded = ops.pad(inputs, [(0, 0), *((count // 2, count - count // 2) for count in spare), (0, 0)])
        # Neighbouring columns lie together in memory, so `stride` of them are taken at once.
        rows = ops.reshape(padded, (-1, padded.shape[1], padded.shape[2] // stride, stride * channels))
        corners = ((top, left) for top in range(side) for left in range(side // stride))
        patches = [rows[:, y : y + (height - 1) * stride + 1 : stride, x : x + width] for y, x in corners]
        flat = ops.reshape(ops.concatenate(patches, axis=-1), (-1, side * side * channels))
        return ops.reshape(ops.matmul(flat, ops.reshape(kernel, (-1, filters))), (-1, height, width, filters))


class _Stack(keras.Layer):
    """A convolution that keeps the shape has a skip connection."""

    def __init__(self, kind: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy, activation, self.stack = self.dtype_policy, "elu" if kind == "mohart" else "relu", list[keras.Layer]()
        convolution = _PatchConvolution if kind == "small" else keras.layers.Conv2D
        for index, (*arguments, pooled) in enumerate(_STACKS[kind]):
            self.stack.append(convolution(*arguments, activation=activation, dtype=policy, name=f"conv_{index}"))
            self.stack += [keras.layers.MaxPooling2D(dtype=policy, name=f"pool_{index}")] * pooled

    def build(self, inputs_shape: Shape) -> None:
        self.found_shape = build_in_order(self.stack, inputs_shape)

    def call(self, inputs: Tensor) -> Tensor:
        for layer in self.stack:
            outputs = layer(inputs)
            inputs = outputs + inputs if outputs.shape[1:] == inputs.shape[1:] else outputs
        return inputs

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (inputs_shape[0], *self.found_shape[1:])
