"""Types, argument checks and small building blocks that layers share."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import keras

Tensor: TypeAlias = Any  # A tensor of whichever backend Keras runs on.
Shape: TypeAlias = Sequence[Any]


def check_positive_integers(**arguments: int) -> None:
    for name, value in arguments.items():
        if not isinstance(value, numbers.Integral) or value < 1:
            raise ValueError(f"{name} must be a positive integer, not {value!r}.")


def check_positive(**arguments: float) -> None:
    for name, value in arguments.items():
        if not value > 0:
            raise ValueError(f"{name} must be positive, not {value!r}.")


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_axes(layer: keras.Layer, shape: Shape, *axes: str) -> None:
    if len(shape) != len(axes):
        raise ValueError(f"{type(layer).__name__} takes [{', '.join(axes)}], not shape {tuple(shape)}.")


def check_fixed(layer: keras.Layer, shape: Shape, *last_axes: str) -> None:
    """Refuses a shape in which the size of one of the `last_axes` is unknown."""
    unknown = [axis for axis, size in zip(last_axes, shape[-len(last_axes) :], strict=True) if size is None]
    if unknown:
        raise ValueError(
            f"{type(layer).__name__} needs a fixed size for {' and '.join(unknown)}, but got shape {tuple(shape)}. "
            "Give `keras.Input` a number in place of None."
        )


class Mlp(keras.Layer):
    """Dense layers over the last axis, with an activation between them."""

    def __init__(
        self, widths: Sequence[int], last_initializer: Any = "glorot_uniform", activation: str = "relu", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.stack = [
            keras.layers.Dense(width, activation, dtype=policy, name=f"hidden_{index}")
            for index, width in enumerate(widths[:-1])
        ]
        self.stack.append(keras.layers.Dense(widths[-1], kernel_initializer=last_initializer, dtype=policy, name="out"))

    def build(self, input_shape: Shape) -> None:
        build_in_order(self.stack, input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return call_in_order(self.stack, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.stack[-1].units)


class NormalizedDense(keras.Layer):
    """A dense layer, layer norm and an activation."""

    def __init__(self, units: int, activation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = keras.activations.get(activation)
        self.dense = keras.layers.Dense(units, dtype=self.dtype_policy, name="dense")
        self.norm = keras.layers.LayerNormalization(dtype=self.dtype_policy, name="norm")

    def build(self, input_shape: Shape) -> None:
        build_in_order([self.dense, self.norm], input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(self.norm(self.dense(inputs)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.dense.compute_output_shape(input_shape)


def parse_sizes(name: str, text: str) -> list[int]:
    """Reads sizes such as "32,64", which a flag can hold and a list cannot."""
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) for part in parts):
        raise ValueError(f"{name} must be positive integers with commas between them, not {text!r}.")
    return [int(part) for part in parts]


def build_in_order(stack: Sequence[keras.Layer], shape: Shape) -> Shape:
    """Builds layers that feed each other, and returns the last one's output shape."""
    for layer in stack:
        layer.build(tuple(shape))
        shape = layer.compute_output_shape(tuple(shape))
    return shape


def call_in_order(stack: Sequence[keras.Layer], inputs: Tensor) -> Tensor:
    for layer in stack:
        inputs = layer(inputs)
    return inputs
