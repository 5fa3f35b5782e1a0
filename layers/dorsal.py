"""HART's dorsal stream: filters that are made for one object, and find it in V1's features."""

import itertools
import math
from typing import Any, NamedTuple

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.common import Shape, Tensor

_MAPS = 5


class Located(NamedTuple):
    mask_logits: Tensor  # [N,h,w]: where the object is.
    shift: Tensor  # [N,2]: (x, y) from the glimpse's middle to the object's, in glimpses.
    cues: Tensor  # [N,`cue_size`]: what else the LSTM is told.
    responses: Tensor  # The logits of the shifts, [N,rows,columns], if there are any.
    penalty: Tensor  # [N]: half the squared size of predicted filters.


class Dorsal(keras.Layer):
    """Is built for V1's [N,h,w,C]. This one finds nothing, which leaves a tracker with spatial attention alone."""

    memory_size = cue_size = 0

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.units = units

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        """`appearance` [N,units] is the LSTM's last output, and `memory` is [N,`memory_size`]."""
        nothing = ops.zeros_like(features[..., 0])
        return Located(nothing + 20, nothing[:, 0, :2], appearance[:, :0], nothing[:, :0], nothing[:, 0, 0])

    def first_memory(self, features: Tensor) -> Tensor:
        return features[:, 0, 0, :0]

    def remember(self, features: Tensor, shift: Tensor, rate: Tensor, memory: Tensor) -> Tensor:
        return memory


class DynamicFilters(Dorsal):
    """As published: a dense layer turns the appearance into a 1×1 and a 3×3 convolution of five maps each."""

    def build(self, features_shape: Shape) -> None:
        self.sizes = (features_shape[-1] * _MAPS, _MAPS, 9 * _MAPS**2, _MAPS)
        self.cue_size = 10
        self.filters, self.out = keras.layers.Dense(sum(self.sizes), name="filters"), keras.layers.Dense(1, name="out")
        self.summary = keras.layers.Dense(self.cue_size, "elu", name="summary")
        self.filters.build((None, self.units))
        self.out.build((None, _MAPS))
        self.summary.build((None, math.prod(features_shape[1:3])))

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        (_, height, width, _), predicted = features.shape, self.filters(appearance)
        first, first_bias, second, second_bias = ops.split(predicted, list(itertools.accumulate(self.sizes[:-1])), -1)

        def apply(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
            kernel = ops.reshape(kernel, (-1, maps.shape[-1], _MAPS))
            total = ops.matmul(ops.reshape(maps, (-1, height * width, maps.shape[-1])), kernel) + bias[:, None]
            return ops.reshape(ops.elu(total), (-1, height, width, _MAPS))

        padded = ops.pad(apply(features, first, first_bias), [(0, 0), (1, 1), (1, 1), (0, 0)])
        around = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
        logits = self.out(apply(ops.concatenate(around, axis=-1), second, second_bias))[..., 0]
        cues = self.summary(ops.reshape(ops.sigmoid(logits), (-1, height * width)))
        found = super().call(features, appearance, memory)
        return found._replace(mask_logits=logits, cues=cues, penalty=ops.sum(ops.square(predicted), axis=-1) / 2)


class TemplateFilters(Dorsal):
    """The filters are the object's own features: a mean of those in its first box and a running average.

    One as large as the object finds its shift, and each of its quarters tells of growth. A 1×1 one draws the mask.
    The object must fill the middle half of the glimpse.
    """

    cue_size = 16

    def build(self, features_shape: Shape) -> None:
        _, self.side, width, channels = features_shape
        if self.side != width or self.side < 4 or self.side % 2:
            raise ValueError(f"V1's maps must be square, with an even side of 4 or more, not {self.side}×{width}.")
        self.reach, self.channels = self.side // 4, channels
        self.span = self.side - 2 * self.reach
        self.memory_size = 2 * self.span**2 * channels
        self.salience = keras.layers.Dense(1, kernel_initializer="zeros", name="salience")
        self.salience.build(features_shape)
        self.mask_prior = self.add_weight((self.side, self.side), "zeros", name="mask_prior")
        self.cell_weights = self.add_weight((self.span, self.span, 1), "zeros", name="cell_weights")
        self.log_gains = self.add_weight((4,), "zeros", name="log_gains")

    def _unit(self, features: Tensor) -> Tensor:
        centred = features - ops.mean(features, axis=(1, 2), keepdims=True)
        return centred * ops.rsqrt(ops.sum(ops.square(centred), axis=-1, keepdims=True) + 0.1)

    def first_memory(self, features: Tensor) -> Tensor:
        middle = self._unit(features)[:, self.reach : -self.reach, self.reach : -self.reach]
        return ops.concatenate([ops.reshape(middle, (-1, self.memory_size // 2))] * 2, axis=-1)

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        sharpness, prior, contrast, recent = ops.unstack(ops.exp(2 * self.log_gains), 4)
        first, running = ops.split(memory, 2, axis=-1)
        template = ops.reshape((first + recent * running) / (1 + recent), (-1, self.span, self.span, self.channels))
        bump = 1 - ops.square(2 * windows.from_middle(self.span) / self.span)
        weights = (bump[:, None] * bump)[..., None] * ops.exp(2 * self.cell_weights)
        template, unit = template * weights / ops.sum(weights), self._unit(features)
        likeness = ops.sum(unit * ops.sum(template, axis=(1, 2), keepdims=True), axis=-1)
        mask_logits = 4 * contrast * likeness + 4 * self.mask_prior + self.salience(features)[..., 0]

        quarters = self._correlate(unit, template)  # [N,4,shifts]
        steps = windows.from_middle(2 * self.reach + 1) / self.reach
        shifts = ops.reshape(ops.stack(ops.meshgrid(steps, steps), axis=-1), (-1, 2))
        matches = ops.sum(quarters, axis=1)
        logits = 15 * sharpness * matches - prior * ops.sum(ops.square(shifts), axis=-1)
        chances = ops.softmax(logits)
        shift = ops.matmul(chances, shifts)
        own = ops.matmul(ops.softmax(logits[:, None] / 4 + 45 * sharpness * quarters), shifts) - shift[:, None]
        spread = ops.matmul(chances, ops.square(shifts)) - ops.square(shift)
        quality = [ops.sum(chances[:, None] * 8 * quarters, axis=-1), 10 * spread]
        cues = ops.concatenate([2 * shift, ops.reshape(8 * own, (-1, 8)), *quality], axis=-1)
        responses = ops.reshape(logits, (-1, *[2 * self.reach + 1] * 2))
        return Located(mask_logits, shift * self.reach / self.side, cues, responses, ops.zeros_like(shift[:, 0]))

    def _correlate(self, unit: Tensor, template: Tensor) -> Tensor:
        """One matrix product for each example, since a convolution cannot have a kernel for each."""
        count, half = 2 * self.reach + 1, self.span // 2
        strips = ops.stack([unit[:, top : top + count] for top in range(self.span)], axis=3)
        strips = ops.reshape(strips, (-1, count * self.side, self.span * self.channels))
        columns = ops.reshape(ops.swapaxes(template, 1, 2), (-1, self.span, self.span * self.channels))
        upper = ops.cast(ops.arange(self.span * self.channels) < half * self.channels, "float32")
        halves = ops.concatenate([columns * upper, columns * (1 - upper)], axis=1)
        products = ops.matmul(strips, ops.swapaxes(halves, 1, 2))  # [N,(down, x),(half, column)]
        x, part, column, quarter, right = ops.meshgrid(
            *(ops.arange(n) for n in (self.side, 2, self.span, 4, count)), indexing="ij"
        )
        joins = ops.cast(ops.logical_and(x == column + right, quarter == 2 * part + column // half), "float32")
        size = self.side * 2 * self.span
        sums = ops.matmul(ops.reshape(products, (-1, size)), ops.reshape(joins, (size, 4 * count)))
        return ops.reshape(ops.swapaxes(ops.reshape(sums, (-1, count, 4, count)), 1, 2), (-1, 4, count**2))

    def remember(self, features: Tensor, shift: Tensor, rate: Tensor, memory: Tensor) -> Tensor:
        planes = ops.moveaxis(ops.stop_gradient(self._unit(features)), -1, 1)
        seen = windows.crop(planes, ops.stop_gradient(ops.flip(shift, -1))[:, None] * self.side, self.span)
        first, running = ops.split(memory, 2, axis=-1)
        seen = ops.reshape(ops.moveaxis(seen, 1, -1), (-1, self.memory_size // 2))
        return ops.concatenate([first, running + rate * (seen - running)], axis=-1)
