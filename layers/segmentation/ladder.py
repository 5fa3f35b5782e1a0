"""The Ladder network, and the normalisation that its layers share."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_choice, check_fixed, check_positive_integers


class Standardize(keras.Layer):
    """Layer or batch norm of [N,F], with no gain or bias.

    Batch norm keeps moving averages for each of `rounds`, since each round of an iteration has statistics of its own.
    """

    def __init__(self, kind: str, rounds: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("normalization", kind, ("layer", "batch"))
        self.supports_masking = True
        self.batched = kind == "batch"
        norm = keras.layers.BatchNormalization if self.batched else keras.layers.LayerNormalization
        self.norms = [
            norm(center=False, scale=False, epsilon=1e-5, dtype=self.dtype_policy, name=f"round_{index}")
            for index in range(rounds if self.batched else 1)
        ]

    def build(self, inputs_shape: Shape) -> None:
        for norm in self.norms:
            norm.build(inputs_shape)

    def call(self, inputs: Tensor, round_index: int = -1, training: bool = False, mask: Tensor = None) -> Tensor:
        norm = self.norms[min(round_index, len(self.norms) - 1)]
        return norm(inputs, training=training, mask=mask) if self.batched else norm(inputs)


class Projection(keras.Layer):
    """A matrix with no bias, and then `Standardize`."""

    def __init__(self, units: int, kind: str, rounds: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.dense = keras.layers.Dense(units, None, False, "lecun_normal", dtype=self.dtype_policy, name="dense")
        self.norm = Standardize(kind, rounds, dtype=self.dtype_policy, name="norm")

    def build(self, inputs_shape: Shape) -> None:
        self.dense.build(inputs_shape)
        self.norm.build((None, self.dense.units))

    def call(self, inputs: Tensor, round_index: int = -1, training: bool = False, mask: Tensor = None) -> Tensor:
        return self.norm(self.dense(inputs), round_index=round_index, training=training, mask=mask)


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Ladder(keras.Layer):
    """An encoder and a decoder of dense layers, joined at every level by a learned gate on each unit.

    Args:
        widths: of the levels above the input.
        normalization: "layer" or "batch". Outside training, batch norm uses moving averages.
        top_activation: of the highest level. The others have ReLU.
        bounded_gates: keep the gates between 0 and 1, which steadies iterations on continuous data.
        rounds: how many sets of moving averages batch norm keeps. A call's `round_index` chooses one, or the last.

    Call shapes: [N,F] in; `top` [N,widths[-1]] and `reconstruction` [N,F] out. A mask [N] passes on, and batch norm
    leaves the masked rows out.

    Example:
        >>> outputs = Ladder((8, 4))(keras.ops.ones((2, 16)))
        >>> tuple(outputs["top"].shape), tuple(outputs["reconstruction"].shape)
        ((2, 4), (2, 16))

    Reference: Rasmus et al., "Semi-Supervised Learning with Ladder Networks", 2015.
    """

    def __init__(
        self,
        widths: Sequence[int],
        normalization: str = "layer",
        top_activation: str = "softmax",
        bounded_gates: bool = False,
        rounds: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(levels=len(widths), rounds=rounds, **{f"widths[{i}]": x for i, x in enumerate(widths)})
        keras.activations.get(top_activation)
        self.widths = list(widths)
        self.top_norm = Standardize(normalization, rounds, dtype=self.dtype_policy, name="top_norm")

    def build(self, inputs_shape: Shape) -> None:
        check_axes(self, inputs_shape, "batch", "features")
        check_fixed(self, inputs_shape, "features")
        sizes = [inputs_shape[-1], *self.widths]
        self.up, self.down = (
            [
                Projection(size, self.normalization, self.rounds, dtype=self.dtype_policy, name=f"{way}_{level}")
                for level, size in enumerate(part)
            ]
            for way, part in (("up", sizes[1:]), ("down", sizes[:-1]))
        )
        for level, (up, down) in enumerate(zip(self.up, self.down, strict=True)):
            up.build((None, sizes[level]))
            down.build((None, sizes[level + 1]))
        self.top_norm.build((None, sizes[-1]))
        self.top_gain = self.add_weight((sizes[-1],), "ones", name="top_gain")
        self.biases = [self.add_weight((size,), "zeros", name=f"bias_{i}") for i, size in enumerate(self.widths)]
        self.combinators = [
            self.add_weight((10, size), "zeros", name=f"combinator_{i}") for i, size in enumerate(sizes)
        ]

    def call(
        self, inputs: Tensor, round_index: int = -1, training: bool = False, mask: Tensor = None
    ) -> dict[str, Tensor]:
        mode = {"round_index": round_index, "training": training, "mask": mask}
        laterals, hidden = [inputs], inputs
        for up, bias in zip(self.up, self.biases, strict=True):
            laterals.append(up(hidden, **mode))
            hidden = ops.relu(laterals[-1] + bias)
        top = keras.activations.get(self.top_activation)(self.top_gain * (laterals[-1] + self.biases[-1]))
        estimate = self._combine(-1, laterals[-1], self.top_norm(top, **mode))
        for level in reversed(range(len(self.down))):
            estimate = self._combine(level, laterals[level], self.down[level](estimate, **mode))
        return {"top": top, "reconstruction": estimate}

    def _combine(self, level: int, lateral: Tensor, from_above: Tensor) -> Tensor:
        def curve(a: Tensor) -> Tensor:  # The slope inside the sigmoid starts at 1, and the other four at 0.
            return a[0] * ops.sigmoid((1 + a[1]) * from_above + a[2]) + a[3] * from_above + a[4]

        mean, gate = map(curve, ops.split(ops.cast(self.combinators[level], lateral.dtype), 2))
        return (lateral - mean) * (ops.sigmoid(gate) if self.bounded_gates else gate) + mean

    def compute_mask(self, inputs: Tensor, mask: Tensor = None) -> dict[str, Tensor]:
        return {"top": mask, "reconstruction": mask}

    def compute_output_shape(self, inputs_shape: Shape) -> dict[str, Shape]:
        return {"top": (inputs_shape[0], self.widths[-1]), "reconstruction": tuple(inputs_shape)}
