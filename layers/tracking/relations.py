"""How MOHART's trackers tell each other what they see."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor
from objectwise.layers.set_attention import SetAttention

KINDS = ("none", "attention", "max_pooling", "mlp")


@stores_arguments
class Relations(keras.Layer):
    """Takes features [B,K,F], presence [B,K], centres [B,K,2] and sizes [B,K,2]. Returns [B,K,units].

    With `offsets`, attention also knows where each object is from each other. An MLP takes at most `most` objects.
    If `gated`, each object's own features scale what it is told.
    """

    def __init__(
        self, kind: str, units: int, heads: int, offsets: bool, most: int, gated: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.gate = keras.layers.Dense(units, dtype=self.dtype_policy, name="gate") if gated else None
        if kind == "attention":
            self.join: keras.Layer = SetAttention(units, heads, dtype=self.dtype_policy, name="join")
        else:
            self.join = Mlp([units, units * (most if kind == "mlp" else 1)], dtype=self.dtype_policy, name="join")

    def build(self, features_shape: Shape) -> None:
        if self.gate:
            self.gate.build(features_shape)
        if self.kind == "attention":
            self.join.build(features_shape, features_shape, (None, None, None, 4) if self.offsets else None)
        else:
            self.join.build((None, self.most * features_shape[-1]) if self.kind == "mlp" else features_shape)

    def call(self, features: Tensor, presence: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
        told = ops.cast(self._told(features, presence, centres, sizes), "float32")
        return told * (1 + 2 * ops.cast(self.gate(features), "float32")) if self.gate else told

    def _told(self, features: Tensor, presence: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
        present = presence[..., None] > 0
        if self.kind == "attention":
            return self.join(features, features, presence, _offsets(centres, sizes) if self.offsets else None)
        if self.kind == "max_pooling":
            messages = ops.relu(ops.cast(self.join(features), "float32")) * presence[..., None]
            return ops.max(ops.where(present, messages, 0), axis=1, keepdims=True) + ops.zeros_like(features[..., :1])
        count = ops.shape(features)[1]
        padded = ops.pad(
            ops.where(present, features * presence[..., None], 0), [(0, 0), (0, self.most - count), (0, 0)]
        )
        joined = self.join(ops.reshape(padded, (-1, self.most * features.shape[-1])))
        return ops.reshape(joined, (-1, self.most, self.units))[:, :count]


def _offsets(centres: Tensor, sizes: Tensor) -> Tensor:
    """Returns the direction, the nearness and the relative size of each object from each: [B,K,K,4]."""
    scales = ops.sqrt(sizes[..., :1] * sizes[..., 1:])
    gaps = (centres[:, None] - centres[:, :, None]) / scales[:, :, None]
    squares = ops.sum(ops.square(gaps), axis=-1, keepdims=True)
    relative = ops.tanh(ops.log(scales[:, None] / scales[:, :, None]))
    return ops.concatenate([2 * gaps * ops.rsqrt(squares + 0.1), 2 * ops.rsqrt(squares + 1) - 1, relative], axis=-1)
