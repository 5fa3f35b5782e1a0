"""IODINE's refinement network."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import (
    Mlp,
    Shape,
    Tensor,
    build_in_order,
    call_in_order,
    check_axes,
    check_fixed,
    check_positive_integers,
)
from objectwise.layers.masks import refuses_masks


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class Refiner(keras.Layer):
    """Turns what each slot sees into an update: convolutions, a mean over the image, dense layers and an LSTM.

    Args:
        update_size: U, the length of a slot's update.
        filters: of each convolution.
        num_convolutions: how many there are. Each has stride 2.
        kernel_size: of each convolution.
        hidden_size: the width of the dense layers after the mean.
        num_dense: how many of those there are. The last is linear.
        lstm_size: L, or 0 for no LSTM.

    Call arguments:
        maps: [B,K,H,W,C].
        vectors: [B,K,V], which join after the dense layers.
        memory: [B,K,2L], zeros at first.

    Returns:
        `update` [B,K,U] and the next `memory`.

    Example:
        >>> zeros = keras.ops.zeros
        >>> outputs = Refiner(6, lstm_size=8)(zeros((2, 3, 9, 12, 17)), zeros((2, 3, 12)), zeros((2, 3, 16)))
        >>> tuple(outputs["update"].shape)
        (2, 3, 6)

    Reference: Greff et al., "Multi-Object Representation Learning with Iterative Variational Inference", 2019.
    """

    def __init__(
        self,
        update_size: int,
        filters: int = 32,
        num_convolutions: int = 3,
        kernel_size: int = 5,
        hidden_size: int = 128,
        num_dense: int = 1,
        lstm_size: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(update_size=update_size, filters=filters, num_convolutions=num_convolutions)
        check_positive_integers(kernel_size=kernel_size, hidden_size=hidden_size, num_dense=num_dense)
        if lstm_size < 0:
            raise ValueError(f"lstm_size must be 0 or more, not {lstm_size}.")
        policy = self.dtype_policy
        self.stack = [
            *(
                keras.layers.Conv2D(filters, kernel_size, 2, "same", activation="elu", dtype=policy, name=f"conv_{i}")
                for i in range(num_convolutions)
            ),
            keras.layers.GlobalAveragePooling2D(dtype=policy, name="mean"),
            Mlp([hidden_size] * num_dense, activation="elu", dtype=policy, name="mlp"),
        ]
        self.lstm = keras.layers.LSTMCell(lstm_size, dtype=policy, name="lstm") if lstm_size else None
        self.out = keras.layers.Dense(update_size, dtype=policy, name="out")

    def build(self, maps_shape: Shape, vectors_shape: Shape) -> None:
        check_axes(self, maps_shape, "batch", "slots", "height", "width", "channels")
        check_fixed(self, maps_shape, "channels")
        check_fixed(self, vectors_shape, "the length of `vectors`")
        build_in_order(self.stack, (None, *maps_shape[2:]))
        joined = self.hidden_size + vectors_shape[-1]
        if self.lstm:
            self.lstm.build((None, joined))
        self.out.build((None, self.lstm_size or joined))

    def call(self, maps: Tensor, vectors: Tensor, memory: Tensor) -> dict[str, Tensor]:
        _, num_slots, *map_shape = ops.shape(maps)
        hidden = call_in_order(self.stack, ops.reshape(maps, (-1, *map_shape)))  # [B*K,hidden]
        if vectors.shape[-1]:
            hidden = ops.concatenate([hidden, ops.reshape(vectors, (-1, vectors.shape[-1]))], axis=-1)
        if self.lstm:
            hidden, states = self.lstm(hidden, ops.split(ops.reshape(memory, (-1, 2 * self.lstm_size)), 2, axis=-1))
            memory = ops.reshape(ops.concatenate(states, axis=-1), (-1, num_slots, 2 * self.lstm_size))
        return {"update": ops.reshape(self.out(hidden), (-1, num_slots, self.update_size)), "memory": memory}

    def compute_output_spec(self, maps: Tensor, vectors: Tensor, memory: Tensor) -> dict[str, Tensor]:
        sizes = {"update": self.update_size, "memory": 2 * self.lstm_size}
        return {key: keras.KerasTensor((*maps.shape[:2], size), self.compute_dtype) for key, size in sizes.items()}
