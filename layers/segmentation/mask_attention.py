"""MONet's attention networks. Each step takes a share of the scope: the pixels that no slot has yet."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, build_in_order, call_in_order
from objectwise.layers.geometry import squared_distances
from objectwise.layers.loops import scan

_EMBEDDING_SIZE = 8


def break_stick(log_scope: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the log of the next mask, and of the scope that it leaves."""
    return log_scope + ops.log_sigmoid(logits), log_scope + ops.log_sigmoid(-logits)


@stores_arguments
class UNet(keras.Layer):
    """Maps [B,H,W,C] to logits [B,H,W]. Every block but the first works at half the size of the one before it."""

    def __init__(self, widths: Sequence[int], bottleneck_size: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.down = [self._block(width, f"down_{index}") for index, width in enumerate(widths)]
        rising = [*reversed(widths[:-1]), widths[0]]
        self.up = [self._block(width, f"up_{index}") for index, width in enumerate(rising)]
        self.out = keras.layers.Conv2D(1, 1, dtype=self.dtype_policy, name="out")

    def _block(self, width: int, name: str) -> list[keras.Layer]:
        return [
            keras.layers.Conv2D(width, 3, padding="same", use_bias=False, dtype=self.dtype_policy, name=name),
            keras.layers.GroupNormalization(-1, epsilon=1e-5, dtype=self.dtype_policy, name=f"{name}_norm"),
        ]

    def build(self, input_shape: Shape) -> None:
        _, height, width, channels = input_shape
        for index, block in enumerate(self.down):
            height, width = (-(-side // (2 if index else 1)) for side in (height, width))
            channels = build_in_order(block, (None, height, width, channels))[-1]
        flat = height * width * channels
        self.bottleneck = Mlp([self.bottleneck_size] * 2 + [flat], dtype=self.dtype_policy, name="bottleneck")
        self.bottleneck.build((None, flat))
        for block, skipped in zip(self.up, reversed(self.widths), strict=True):
            channels = build_in_order(block, (None, None, None, channels + skipped))[-1]
        self.out.build((None, None, None, channels))

    def call(self, inputs: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(ops.relu(call_in_order(block, skips[-1][:, ::2, ::2] if skips else inputs)))
        _, height, width, channels = skips[-1].shape
        hidden = ops.relu(self.bottleneck(ops.reshape(skips[-1], (-1, height * width * channels))))
        hidden = ops.reshape(hidden, (-1, height, width, channels))
        for index, (block, skip) in enumerate(zip(self.up, reversed(skips), strict=True)):
            if index:
                hidden = _doubled(hidden)[:, : skip.shape[1], : skip.shape[2]]
            hidden = ops.relu(call_in_order(block, ops.concatenate([hidden, skip], axis=-1)))
        return self.out(hidden)[..., 0]


@stores_arguments
class SeededAttention(keras.Layer):
    """Embeds each pixel once. A step finds the largest cluster in the scope, and takes the pixels that are like it.

    The first step ignores where pixels are, and so takes the background. It follows the instance colouring of
    Engelcke et al., "GENESIS-V2", 2021, with modes in place of random seeds.

    Call shapes: `values` [B,P,C], `points` [B,P,2] in object widths, and the indices [Q] of the pixels that may seed a
    slot, in; log masks [B,K,P] out.
    """

    def __init__(self, num_slots: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.embedding = Mlp([32, _EMBEDDING_SIZE], dtype=self.dtype_policy, name="embedding")
        self.reach = Mlp([32, 3], "zeros", dtype=self.dtype_policy, name="reach")

    def build(self, values_shape: Shape) -> None:
        self.embedding.build((None, None, values_shape[-1]))
        self.reach.build((None, 3))

    def call(self, values: Tensor, points: Tensor, candidates: Tensor) -> Tensor:
        embedded = 3 * ops.cast(self.embedding(2 * values - 1), "float32")
        looks, places = (ops.stop_gradient(ops.take(x, candidates, axis=1)) for x in (embedded, points))
        alike = ops.exp(-_squared_gaps(looks, looks))  # [B,Q,Q]
        near = alike * ops.exp(-2 * squared_distances(places, places))

        def take_mask(log_scope: Tensor, is_object: bool) -> tuple[Tensor, Tensor]:
            scope = ops.stop_gradient(ops.exp(ops.take(log_scope, candidates, axis=1)))[:, None]  # [B,1,Q]
            kernel = near if is_object else alike
            # Squaring the scope keeps the faint rest of a large region from outweighing a small object.
            seed = ops.one_hot(ops.argmax(scope**2 * ops.matmul(scope**2, kernel), axis=-1), candidates.shape[0])
            members = ops.matmul(seed, kernel) * scope + 1e-9
            weights = members / ops.sum(members, axis=-1, keepdims=True)
            look, centre = ops.matmul(weights, ops.take(embedded, candidates, axis=1)), ops.matmul(weights, places)
            spread = ops.sum(weights * squared_distances(centre, places), axis=-1)
            size = ops.sqrt(ops.mean(members, axis=-1))
            summary = ops.concatenate([5 * size, spread, ops.full_like(size, float(is_object))], axis=-1)
            bias, sharpness, focus = ops.split(ops.cast(self.reach(summary), "float32"), 3, axis=-1)
            logits = 3 + 3 * bias - ops.exp(sharpness) * _squared_gaps(look, embedded)[:, 0]
            if is_object:
                logits -= 2 * ops.exp(focus) * squared_distances(centre, points)[:, 0]
            return break_stick(log_scope, logits)[::-1]

        def step(slot: Any, log_scope: Tensor) -> tuple[Tensor, Tensor]:
            return take_mask(log_scope, is_object=not isinstance(slot, int) or slot > 0)

        log_scope, log_masks = scan(step, ops.zeros_like(values[..., 0]), self.num_slots - 1)
        return ops.concatenate([log_masks, log_scope[:, None]], axis=1)


def _doubled(maps: Tensor) -> Tensor:
    """Repeats each row and column of [N,H,W,C]. XLA cannot differentiate `ops.repeat` in a loop."""
    _, height, width, channels = maps.shape
    wide = ops.reshape(ops.concatenate([maps, maps], axis=-1), (-1, height, 2 * width, channels))
    return ops.reshape(ops.concatenate([wide, wide], axis=2), (-1, 2 * height, 2 * width, channels))


def _squared_gaps(rows: Tensor, columns: Tensor) -> Tensor:
    """Returns [B,M,N], from vectors [B,M,D] and [B,N,D]."""
    lengths = ops.sum(ops.square(rows), axis=-1)[:, :, None] + ops.sum(ops.square(columns), axis=-1)[:, None]
    return lengths - 2 * ops.einsum("bmd,bnd->bmn", rows, columns)
