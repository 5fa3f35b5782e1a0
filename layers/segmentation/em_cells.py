"""The recurrent cells of Neural EM. Each runs K copies of one network, and `keras.layers.RNN` takes it as it is."""

import abc
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import NormalizedDense, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks


@stores_arguments
@refuses_masks
class SlotCell(keras.Layer, abc.ABC):
    """Takes inputs [B,K,F] and a state [B,K*units], and returns an output [B,K*units] and the next state in a list.

    `keras.layers.RNN` needs them flat. No weight depends on K. A subclass gives `advance`.
    """

    def __init__(self, num_slots: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_slots=num_slots, units=units)
        self.state_size = self.output_size = num_slots * units

    @abc.abstractmethod
    def advance(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the output and the next state. They and `state` are [B,K,units]."""

    def call(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, list[Tensor]]:
        state = ops.reshape(keras.tree.flatten(states)[0], (-1, self.num_slots, self.units))
        output, state = (ops.reshape(x, (-1, self.state_size)) for x in self.advance(inputs, state))
        return output, [state]

    def compute_output_spec(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, list[Tensor]]:
        output, state = (keras.KerasTensor((inputs.shape[0], self.state_size), self.compute_dtype) for _ in range(2))
        return output, [state]


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class NemCell(SlotCell):
    """N-EM's M-step: one step of gradient ascent on the expected log-likelihood, at a learned rate.

    The state is θ, the output is sigmoid(θ), and `decode` turns that into the logits or the means of F pixels.
    The inputs are the masked errors m·(x - ψ), which are the gradient by those logits or means.

    Args:
        num_slots: K.
        units: the length of one slot's θ.
        rate: the first value of the learned rate.

    Example:
        >>> tuple(keras.layers.RNN(NemCell(num_slots=3, units=5))(keras.ops.ones((2, 4, 3, 12))).shape)
        (2, 15)

    Reference: Greff, van Steenkiste and Schmidhuber, "Neural Expectation Maximization", 2017.
    """

    def __init__(self, num_slots: int, units: int = 250, rate: float = 1.0, **kwargs: Any) -> None:
        super().__init__(num_slots, units, **kwargs)

    def build(self, inputs_shape: Shape) -> None:
        check_axes(self, inputs_shape, "batch", "slots", "pixels")
        check_fixed(self, inputs_shape, "pixels")
        self.kernel = self.add_weight(shape=(self.units, inputs_shape[-1]), name="kernel")
        self.learned_rate = self.add_weight(shape=(), initializer=keras.initializers.Constant(self.rate), name="rate")

    def decode(self, output: Tensor) -> Tensor:
        """Returns [...,F] from [...,units]."""
        return ops.matmul(output, ops.cast(self.kernel, output.dtype))

    def advance(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        squashed = ops.sigmoid(state)
        state += self.learned_rate * squashed * (1 - squashed) * ops.matmul(inputs, ops.transpose(self.kernel))
        return ops.sigmoid(state), state


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class RnnEmCell(SlotCell):
    """RNN-EM's M-step: a sigmoid RNN for each slot, with shared weights.

    Args:
        num_slots: K.
        units: the length of one slot's state.
        normalize: apply layer norm on the way to the output. The state never has it.

    Example:
        >>> rnn = keras.layers.RNN(RnnEmCell(num_slots=3, units=5), return_sequences=True)
        >>> tuple(rnn(keras.ops.ones((2, 4, 3, 12))).shape)
        (2, 4, 15)

    Reference: see `NemCell`.
    """

    def __init__(self, num_slots: int, units: int = 250, normalize: bool = True, **kwargs: Any) -> None:
        super().__init__(num_slots, units, **kwargs)
        policy = self.dtype_policy
        self.dense = keras.layers.Dense(units, dtype=policy, name="dense")
        self.norm = (keras.layers.LayerNormalization if normalize else keras.layers.Identity)(dtype=policy, name="norm")

    def build(self, inputs_shape: Shape) -> None:
        check_axes(self, inputs_shape, "batch", "slots", "features")
        check_fixed(self, inputs_shape, "features")
        self.dense.build((None, None, inputs_shape[-1] + self.units))
        self.norm.build((None, None, self.units))

    def advance(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        total = self.dense(ops.concatenate([inputs, state], axis=-1))
        return ops.sigmoid(self.norm(total)), ops.sigmoid(total)


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class RelationalCell(RnnEmCell):
    """R-NEM's M-step: each slot also sums the effects of the others on it, each through a gate of its own.

    Args:
        gate_size: the width of the gates' hidden layer.
        geometry_size: how many of the first input features are a position (two) and then, say, a velocity. Each pair is
            also told their differences, and its distance. The paper has none.
        **kwargs: these, `num_slots` and `units` are those of `RnnEmCell`.

    Example:
        >>> tuple(keras.layers.RNN(RelationalCell(num_slots=3, units=5))(keras.ops.ones((2, 4, 3, 12))).shape)
        (2, 15)

    Reference: van Steenkiste, Chang, Greff and Schmidhuber, "Relational Neural Expectation Maximization", 2018.
    """

    def __init__(
        self, num_slots: int, units: int = 250, gate_size: int = 100, geometry_size: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(num_slots, units, **kwargs)
        check_positive_integers(gate_size=gate_size)
        policy = self.dtype_policy
        self.embed, self.pair, self.effect = (
            NormalizedDense(units, "relu", dtype=policy, name=name) for name in ("embed", "pair", "effect")
        )
        self.gate_hidden = NormalizedDense(gate_size, "tanh", dtype=policy, name="gate_hidden")
        self.gate = keras.layers.Dense(1, "sigmoid", dtype=policy, name="gate")

    def build(self, inputs_shape: Shape) -> None:
        check_fixed(self, inputs_shape, "features")
        super().build((*inputs_shape[:-1], inputs_shape[-1] + self.units))
        self.embed.build((None, None, self.units))
        self.pair.build((None, None, None, 2 * self.units + self.geometry_size + bool(self.geometry_size)))
        for layer in (self.effect, self.gate_hidden):
            layer.build((None, None, None, self.units))
        self.gate.build((None, None, None, self.gate_size))

    def advance(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embed(state)
        # Not `repeat`, whose gradient XLA cannot compile inside a loop.
        own = ops.stack([embedded] * self.num_slots, axis=2)  # [B,K,K,units]
        parts = [own, ops.swapaxes(own, 1, 2)]
        if self.geometry_size:
            gaps = inputs[:, None, :, : self.geometry_size] - inputs[:, :, None, : self.geometry_size]
            parts += [gaps, ops.sqrt(ops.sum(ops.square(gaps[..., :2]), axis=-1, keepdims=True) + 1e-3)]
        pairs = self.pair(ops.concatenate(parts, axis=-1))
        gates = self.gate(self.gate_hidden(pairs)) * (1 - ops.eye(self.num_slots, dtype=pairs.dtype))[..., None]
        effects = ops.sum(gates * self.effect(pairs), axis=2)
        return super().advance(ops.concatenate([inputs, effects], axis=-1), embedded)
