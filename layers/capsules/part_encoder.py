"""From pixels to the parameters of part capsules."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.capsules.object_decoder import CapsuleDense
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
from objectwise.layers.masks import refuses_masks


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class AttentionPooling(keras.Layer):
    """Each capsule chooses where to read a feature map, and maps what it reads to its parameters.

    That equals pooling a map of parameters for each capsule, and costs far less. A bias tells the places apart.

    Args:
        num_capsules: how many capsules there are.
        units: how many parameters each has.

    Call shapes: [B,H,W,F] in; [B,num_capsules,units] out. H and W are fixed, since each place has a weight.

    Example:
        >>> tuple(AttentionPooling(3, 7)(keras.ops.ones((2, 4, 5, 8))).shape)
        (2, 3, 7)

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    def __init__(self, num_capsules: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_capsules=num_capsules, units=units)
        self.attention = keras.layers.Dense(num_capsules, use_bias=False, dtype=self.dtype_policy, name="attention")
        self.head = CapsuleDense(units, dtype=self.dtype_policy, name="head")

    def build(self, features_shape: Shape) -> None:
        check_axes(self, features_shape, "batch", "height", "width", "features")
        check_fixed(self, features_shape, "height", "width", "features")
        _, height, width, features = features_shape
        self.input_spec = keras.InputSpec(shape=(None, height, width, features))
        spread = keras.initializers.RandomNormal(stddev=0.3)
        self.places = self.add_weight(shape=(height * width, features), initializer=spread, name="places")
        self.attention.build((None, None, features))
        self.head.build((None, self.num_capsules, features))

    def call(self, features: Tensor) -> Tensor:
        features = ops.reshape(features, (-1, *self.places.shape)) + self.places
        return self.head(ops.matmul(ops.softmax(ops.swapaxes(self.attention(features), 1, 2)), features))

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape[0], self.num_capsules, self.units


class PartEncoder(keras.Layer):
    """Takes [B,H,W,C] through 3×3 convolutions to float32 [B,num_parts,units].

    `pooling` is "attention", "linear" for a dense layer over the whole map, or "average".
    `padding` is "same" or "valid".
    """

    def __init__(
        self,
        num_parts: int,
        units: int,
        filters: Sequence[int],
        strides: Sequence[int],
        pooling: str,
        padding: str = "same",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("pooling", pooling, ("attention", "linear", "average"))
        check_choice("padding", padding, ("same", "valid"))
        if len(filters) != len(strides):
            raise ValueError(f"filters and strides must be equally many, not {len(filters)} and {len(strides)}.")
        self.shape, policy = (num_parts, units), self.dtype_policy
        self.stack = [
            keras.layers.Conv2D(count, 3, stride, padding, activation="relu", dtype=policy, name=f"conv_{index}")
            for index, (count, stride) in enumerate(zip(filters, strides, strict=True))
        ]
        if pooling == "attention":
            self.stack.append(AttentionPooling(num_parts, units, dtype=policy, name="pooling"))
        else:
            kind = keras.layers.Flatten if pooling == "linear" else keras.layers.GlobalAveragePooling2D
            self.stack.append(kind(dtype=policy, name="pooling"))
            self.stack.append(keras.layers.Dense(num_parts * units, dtype=policy, name="head"))

    def build(self, images_shape: Shape) -> None:
        build_in_order(self.stack, images_shape)

    def call(self, images: Tensor) -> Tensor:
        return ops.cast(ops.reshape(call_in_order(self.stack, images), (-1, *self.shape)), "float32")
