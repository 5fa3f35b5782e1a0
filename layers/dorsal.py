"""HART's dorsal stream: filters that are made for one object, and find it in V1's features."""

import itertools
import math
from typing import Any, NamedTuple

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor

_CERTAIN = 20  # A logit.


class Located(NamedTuple):
    mask_logits: Tensor  # [N,h,w]: where the object is.
    shift: Tensor  # [N,2]: (x, y) from the glimpse's middle to the object's, in glimpses.
    cues: Tensor  # [N,`cue_size`]: what else the LSTM is told.
    responses: Tensor  # The logits of the shifts, [N,rows,columns], if there are any.
    penalty: Tensor  # [N]: half the squared size of predicted filters.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Dorsal(keras.Layer):
    """The base of HART's dorsal streams, which find an object in V1's features [N,h,w,C].

    This one finds nothing, which leaves a tracker with spatial attention alone. Its other methods do what the paper
    does. A stream that keeps a memory, or moves the box itself, overrides them.

    Args:
        units: the length of an object's appearance, which is the tracker's `hidden_size`.
    """

    memory_size = cue_size = 0
    segments = False  # Whether its mask can be trained.
    learns_margin = True

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        """`appearance` [N,units] is the LSTM's last output, and `memory` is [N,`memory_size`]."""
        nothing = ops.zeros_like(features[..., 0])
        return Located(nothing + _CERTAIN, nothing[:, 0, :2], appearance[:, :0], nothing[:, :0], nothing[:, 0, 0])

    def first_memory(self, features: Tensor) -> Tensor:
        return features[:, 0, 0, :0]

    def remember(self, features: Tensor, shift: Tensor, rate: Tensor, memory: Tensor) -> Tensor:
        return memory

    def attention_scale(self, margin: Tensor) -> Tensor:
        """Returns the attention's size as a multiple of the expected box's, given the tracker's learned `margin`."""
        return 1 + ops.softplus(margin)

    def glimpsed(self, attention: Tensor) -> Tensor:
        """Returns the box to read the glimpse from."""
        return attention

    def corrected(self, expected: Tensor, shift: Tensor, trust: Tensor) -> Tensor:
        """Returns the `expected` box [...,4] after a match that lies `shift` pixels from it."""
        return expected

    def shift_loss(self, responses: Tensor, true_shift: Tensor) -> Tensor:
        """Returns what is added to the appearance loss. `true_shift` [...,2] is in glimpses."""
        return ops.zeros_like(true_shift[..., 0])


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class DynamicFilters(Dorsal):
    """As published: a dense layer turns the appearance into a 1×1 and a 3×3 convolution of so many `maps` each.

    The mask reaches the rest of the tracker through `mask_units`.
    """

    segments = True

    def __init__(self, units: int, maps: int = 5, mask_units: int = 10, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.cue_size = mask_units

    def build(self, features_shape: Shape) -> None:
        self.sizes = (features_shape[-1] * self.maps, self.maps, 9 * self.maps**2, self.maps)
        self.filters, self.out = keras.layers.Dense(sum(self.sizes), name="filters"), keras.layers.Dense(1, name="out")
        self.summary = keras.layers.Dense(self.cue_size, "elu", name="summary")
        self.filters.build((None, self.units))
        self.out.build((None, self.maps))
        self.summary.build((None, math.prod(features_shape[1:3])))

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        (_, height, width, _), predicted = features.shape, self.filters(appearance)
        first, first_bias, second, second_bias = ops.split(predicted, list(itertools.accumulate(self.sizes[:-1])), -1)

        def apply(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
            kernel = ops.reshape(kernel, (-1, maps.shape[-1], self.maps))
            total = ops.matmul(ops.reshape(maps, (-1, height * width, maps.shape[-1])), kernel) + bias[:, None]
            return ops.reshape(ops.elu(total), (-1, height, width, self.maps))

        padded = ops.pad(apply(features, first, first_bias), [(0, 0), (1, 1), (1, 1), (0, 0)])
        around = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
        logits = self.out(apply(ops.concatenate(around, axis=-1), second, second_bias))[..., 0]
        cues = self.summary(ops.reshape(ops.sigmoid(logits), (-1, height * width)))
        found = super().call(features, appearance, memory)
        return found._replace(mask_logits=logits, cues=cues, penalty=ops.sum(ops.square(predicted), axis=-1) / 2)
