"""An LSTM cell with zoneout."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_fixed, check_positive_integers


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class ZoneoutLSTMCell(keras.Layer):
    """In training, each unit keeps its last value with probability `rate`. Otherwise it keeps that share of it.

    Args:
        units: the length of each of the two states.
        rate: from 0 to 1.
        seed: of the noise that it draws when training is given none.

    Call shapes: inputs [...,F], two states [...,units], and optional uniform `noise` [...,2*units] in; the output and
    the next states out. `keras.layers.RNN` takes it as it is.

    Example:
        >>> tuple(keras.layers.RNN(ZoneoutLSTMCell(5))(keras.ops.ones((2, 4, 3))).shape)
        (2, 5)

    Reference: Krueger et al., "Zoneout: Regularizing RNNs by Randomly Preserving Hidden Activations", 2017.
    """

    def __init__(self, units: int, rate: float = 0.05, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(units=units)
        if not 0 <= rate < 1:
            raise ValueError(f"rate must be at least 0 and under 1, not {rate}.")
        self.state_size, self.output_size = [units, units], units
        self.supports_masking = True
        self.generator = keras.random.SeedGenerator(seed)

    def build(self, inputs_shape: Shape) -> None:
        check_fixed(self, inputs_shape, "features")
        self.kernel = self.add_weight((inputs_shape[-1], 4 * self.units), "glorot_uniform", name="kernel")
        self.recurrent_kernel = self.add_weight((self.units, 4 * self.units), "orthogonal", name="recurrent_kernel")
        self.bias = self.add_weight((4 * self.units,), "zeros", name="bias")

    def call(
        self, inputs: Tensor, states: Tensor, noise: Tensor = None, training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        hidden, memory = states
        total = ops.matmul(inputs, self.kernel) + ops.matmul(hidden, self.recurrent_kernel) + self.bias
        write, forget, news, read = ops.split(total, 4, axis=-1)
        new_memory = ops.sigmoid(forget + 1) * memory + ops.sigmoid(write) * ops.tanh(news)
        output = ops.sigmoid(read) * ops.tanh(new_memory)
        if training and noise is None:
            noise = keras.random.uniform((*ops.shape(hidden)[:-1], 2 * self.units), seed=self.generator)
        kept = [self.rate] * 2 if noise is None else ops.split(ops.cast(noise < self.rate, output.dtype), 2, axis=-1)
        return output, [
            new + keep * (old - new) for new, old, keep in zip((output, new_memory), states, kept, strict=True)
        ]

    def compute_output_spec(self, inputs: Tensor, states: Tensor, **_: Any) -> tuple[Tensor, list[Tensor]]:
        output, *states = (keras.KerasTensor((*inputs.shape[:-1], self.units), self.compute_dtype) for _ in range(3))
        return output, states
