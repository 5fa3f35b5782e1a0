"""The networks of Neural EM: each turns a cluster's masked error into its next code, and a code into pixels."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import NormalizedDense, Shape, Tensor, build_in_order, call_in_order
from objectwise.layers.segmentation.em_cells import NemCell, SlotCell
from objectwise.layers.windows import bilinear_weights


@stores_arguments
class EmNetwork(keras.Layer):
    """Feeds a cell all pixels of [B,K,H,W,C], and draws with one dense layer, or with a `NemCell`'s own weights."""

    registers = False  # Whether it has `register`.

    def __init__(self, cell: SlotCell, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.memory_size = cell.units

    def build(self, errors_shape: Shape) -> None:
        self.image_shape = tuple(errors_shape[2:])
        self.encoder, self.decoder = self.make_stacks()
        self.cell.build((None, None, build_in_order(self.encoder, (None, *self.image_shape))[-1]))
        build_in_order(self.decoder, (None, self.cell.units))

    def make_stacks(self) -> tuple[list[keras.Layer], list[keras.Layer]]:
        out = keras.layers.Dense(math.prod(self.image_shape), dtype=self.dtype_policy, name="out")
        flatten = keras.layers.Flatten(dtype=self.dtype_policy, name="flatten")
        return [flatten], [] if isinstance(self.cell, NemCell) else [out]

    def first_memory(self, centres: Tensor) -> Tensor:
        """Returns [B,K,M] for clusters that start at `centres` [B,K,2]."""
        return ops.repeat(ops.zeros_like(centres[..., :1]), self.memory_size, axis=-1)

    def call(self, errors: Tensor, evidence: Tensor, memory: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        """Returns float32 codes [B,K,D] and the next memory.

        `errors` is m·(x - ψ), and `evidence` is m·x. `moving` is 1 to predict the next frame, and 0 for this one.
        """
        features = call_in_order(self.encoder, ops.reshape(errors, (-1, *self.image_shape)))
        return self.recur(ops.reshape(features, (-1, self.cell.num_slots, features.shape[-1])), memory)

    def register(self, codes: Tensor, memory: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Moves each cluster from where it was predicted to where the frame [B,P,C] shows it."""
        return codes, memory

    def recur(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output, (state,) = self.cell(features, ops.reshape(state, (-1, self.cell.state_size)))
        shape = (-1, self.cell.num_slots, self.cell.units)
        return ops.reshape(ops.cast(output, "float32"), shape), ops.reshape(ops.cast(state, "float32"), shape)

    def draw(self, codes: Tensor) -> Tensor:
        """Returns the float32 logits or means of each cluster's pixels: [B,K,H*W,C]."""
        drawn = self._decode(ops.reshape(codes, (-1, self.cell.units)))
        return self.as_pixels(ops.cast(drawn, "float32"), codes.shape[1])

    def _decode(self, codes: Tensor) -> Tensor:
        return call_in_order(self.decoder, codes) if self.decoder else self.cell.decode(codes)

    def as_pixels(self, drawn: Tensor, num_slots: int) -> Tensor:
        return ops.reshape(drawn, (-1, num_slots, math.prod(self.image_shape[:2]), self.image_shape[2]))


@stores_arguments
class MlpNetwork(EmNetwork):
    """The published network's dense layers, `depth` on each side of the cell, without its convolutions.

    They read and draw a grid that is `coarseness` times as coarse as the pixels.
    """

    def __init__(
        self, cell: SlotCell, hidden_size: int, depth: int, first_output: float, coarseness: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(cell, **kwargs)

    def make_stacks(self) -> tuple[list[keras.Layer], list[keras.Layer]]:
        def stack(name: str, activation: str) -> list[keras.Layer]:
            names = (f"{name}_{index}" for index in range(self.depth))
            return [NormalizedDense(self.hidden_size, activation, dtype=self.dtype_policy, name=x) for x in names]

        policy, (*size, channels) = self.dtype_policy, self.image_shape
        grid = (*(math.ceil(side / self.coarseness) for side in size), channels)
        bias = keras.initializers.Constant(self.first_output)
        out = keras.layers.Dense(math.prod(grid), bias_initializer=bias, dtype=policy, name="out")
        encoder = [keras.layers.Flatten(dtype=policy, name="flatten"), *stack("encode", "elu")]
        decoder = [*stack("decode", "relu"), out]
        if self.coarseness > 1:
            encoder.insert(0, _Resample(self.image_shape, grid, dtype=policy, name="shrink"))
            decoder.append(_Resample(grid, self.image_shape, dtype=policy, name="enlarge"))
        return encoder, decoder


@stores_arguments
class ConvolutionalNetwork(EmNetwork):
    """The published network: one 4×4 convolution of stride 2 for each of `filters`, a dense layer, and their mirror."""

    def __init__(self, cell: SlotCell, filters: Sequence[int], hidden_size: int, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)

    def make_stacks(self) -> tuple[list[keras.Layer], list[keras.Layer]]:
        def named(kind: type[keras.Layer], name: str, *arguments: Any) -> keras.Layer:
            return kind(*arguments, dtype=self.dtype_policy, name=name)

        def block(name: str, filters: int, stride: int, activation: str) -> list[keras.Layer]:
            convolution = named(keras.layers.Conv2D, name, filters, 4, stride, "same")
            norm = named(keras.layers.GroupNormalization, f"{name}_norm", 1)  # Layer norm with a gain for each channel.
            return [convolution, norm, named(keras.layers.Activation, f"{name}_{activation}", activation)]

        encoder = [x for index, filters in enumerate(self.filters) for x in block(f"down_{index}", filters, 2, "elu")]
        encoder += [named(keras.layers.Flatten, "flatten"), named(NormalizedDense, "encode", self.hidden_size, "elu")]
        factor = 2 ** len(self.filters)
        grid = (*(math.ceil(side / factor) for side in self.image_shape[:2]), self.filters[-1])
        decoder = [
            named(NormalizedDense, "decode", self.hidden_size, "relu"),
            named(NormalizedDense, "spread", math.prod(grid), "relu"),
            named(keras.layers.Reshape, "grid", grid),
        ]
        for index, filters in enumerate([*self.filters[-2::-1], self.image_shape[2]]):
            decoder += [named(_Double, f"double_{index}"), *block(f"up_{index}", filters, 1, "relu")]
        excess = [(0, cells * factor - side) for cells, side in zip(grid[:2], self.image_shape, strict=False)]
        return encoder, [*decoder[:-2], named(keras.layers.Cropping2D, "crop", excess)]  # The last layer is linear.

    def _decode(self, codes: Tensor) -> Tensor:
        layers, values = iter(self.decoder), codes
        for layer in layers:
            values = _doubled_and_convolved(values, next(layers)) if isinstance(layer, _Double) else layer(values)
        return values


def _doubled_and_convolved(maps: Tensor, convolution: keras.layers.Conv2D) -> Tensor:
    """Equals `_Double` and then a 4×4 convolution, for less work: a 3×3 one gives each cell's four pixels."""
    (_, height, width, channels), filters = maps.shape, convolution.filters
    cells = ops.cast(ops.one_hot([[0, 1, 1, 2], [1, 1, 2, 2]], 3), maps.dtype)  # Under each tap, for each half.
    kernel = ops.einsum("ayi,bxj,yxcf->ijcabf", cells, cells, ops.cast(convolution.kernel, maps.dtype))
    pixels = ops.conv(maps, ops.reshape(kernel, (3, 3, channels, 4 * filters)), padding="same")
    pixels = ops.swapaxes(ops.reshape(pixels, (-1, height, width, 2, 2 * filters)), 2, 3)
    return ops.reshape(pixels, (-1, 2 * height, 2 * width, filters)) + ops.cast(convolution.bias, maps.dtype)


class _Double(keras.Layer):
    """Nearest-neighbour upsampling. XLA cannot compile the gradient of Keras's own inside a loop."""

    def call(self, inputs: Tensor) -> Tensor:
        doubled = ops.stack([ops.stack([inputs] * 2, axis=3)] * 2, axis=2)
        return ops.reshape(doubled, (-1, *self.compute_output_shape(inputs.shape)[1:]))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], 2 * shape[1], 2 * shape[2], shape[3]


@stores_arguments
class _Resample(keras.Layer):
    """Resizes flat images bilinearly from one (H,W,C) to another, by matrix products, whose gradients are quick."""

    def __init__(self, before: Sequence[int], after: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        images = ops.transpose(ops.reshape(inputs, (-1, *self.before)), (0, 3, 1, 2))
        for axis in (1, 0):  # Not `einsum`, whose many small products take half of a training step on a CPU.
            weights = ops.cast(_resampling(self.before[axis], self.after[axis]), inputs.dtype)
            images = ops.swapaxes(ops.tensordot(images, weights, axes=[[3], [1]]), 2, 3)
        return ops.reshape(ops.transpose(images, (0, 2, 3, 1)), (-1, math.prod(self.after)))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], math.prod(self.after)


def _resampling(before: int, after: int) -> Tensor:
    """Returns [after,before]. Shrinking is the transpose of enlarging, so that every pixel counts."""
    if after < before:
        return ops.transpose(_resampling(after, before)) * after / before
    return bilinear_weights(ops.linspace(0.0, before - 1.0, after), before)
