"""The weights of a restricted Boltzmann machine."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.common import Shape, Tensor


class BoltzmannMachine(keras.Layer):
    """A distribution over two sides of bits, in which only bits of opposite sides interact.

    Call shapes: bits [...,2*side] in, with the left side first; their log-probability plus log Z out, [...].
    """

    def __init__(self, side: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.side = side

    def build(self, bits_shape: Shape = ()) -> None:
        small = keras.initializers.RandomNormal(stddev=0.01)
        self.couplings = self.add_weight((self.side, self.side), small, name="couplings")
        self.biases = self.add_weight((2, self.side), "zeros", name="biases")

    def call(self, bits: Tensor) -> Tensor:
        left, right = ops.split(bits, 2, axis=-1)
        return ops.sum(left * self.biases[0] + right * self.right_logits(left), axis=-1)

    def right_logits(self, left: Tensor, coupling: Any = 1.0) -> Tensor:
        return coupling * ops.matmul(left, self.couplings) + self.biases[1]

    def swept(self, left: Tensor, uniform: Tensor, coupling: Any = 1.0) -> tuple[Tensor, Tensor]:
        """One round of block Gibbs sampling, from noise [...,2,side]. Returns the new left and right sides."""
        right = ops.cast(ops.sigmoid(self.right_logits(left, coupling)) > uniform[..., 1, :], "float32")
        logits = coupling * ops.matmul(right, ops.transpose(self.couplings)) + self.biases[0]
        return ops.cast(ops.sigmoid(logits) > uniform[..., 0, :], "float32"), right
