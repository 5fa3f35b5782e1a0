"""Multi-head attention over sets whose members may be absent."""

import math
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import takes_masks, without_masked


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@takes_masks("queries", "members")
class SetAttention(keras.Layer):
    """Each query reads the members of a set, in proportion to their presence. An absent member changes nothing.

    Args:
        units: of the output, which the heads share equally.
        heads: how many attend side by side.
        absence_penalty: unless it is 0, a member's logit loses this times (1 - presence), in place of -log presence.

    Call shapes: `queries` [B,Q,F], `members` [B,M,G] and `presence` [B,M] from 0 to 1 in; [B,Q,units] out, which is 0
    for an empty set. Optional `pairs` [B,Q,M,E], such as offsets, shift each pair's weight and scale its value.
    A masked member is absent, and the queries' mask passes on.

    Example:
        >>> members = keras.ops.ones((2, 5, 3))
        >>> tuple(SetAttention(8, heads=2)(members, members, keras.ops.ones((2, 5))).shape)
        (2, 5, 8)

    References: Vaswani et al., "Attention Is All You Need", 2017; Lee et al., "Set Transformer", 2019.
    """

    def __init__(self, units: int, heads: int = 4, absence_penalty: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive_integers(units=units, heads=heads)
        if units % heads:
            raise ValueError(f"heads must divide the {units} units evenly, which {heads} does not.")
        self.supports_masking = True
        self.query, self.key, self.value = (
            keras.layers.Dense(units, dtype=self.dtype_policy, name=name) for name in ("query", "key", "value")
        )

    def build(self, queries_shape: Shape, members_shape: Shape, pairs_shape: Shape | None = None) -> None:
        check_axes(self, queries_shape, "batch", "queries", "features")
        check_fixed(self, queries_shape, "features")
        check_axes(self, members_shape, "batch", "members", "features")
        check_fixed(self, members_shape, "features")
        for layer, shape in ((self.query, queries_shape), (self.key, members_shape), (self.value, members_shape)):
            layer.build(shape)
        if pairs_shape:
            check_fixed(self, pairs_shape, "features")
            self.of_pairs = Mlp([self.units, self.units + self.heads], dtype=self.dtype_policy, name="of_pairs")
            self.of_pairs.build(pairs_shape)

    def call(
        self, queries: Tensor, members: Tensor, presence: Tensor, pairs: Tensor = None, *, members_mask: Tensor = None
    ) -> Tensor:
        def by_head(values: Tensor) -> Tensor:  # [B,heads,...,units/heads]
            return ops.stack(ops.split(values, self.heads, axis=-1), axis=1)

        presence = without_masked(presence, members_mask)
        members = ops.where(presence[..., None] > 0, members, 0)
        logits = ops.matmul(by_head(self.query(queries)), ops.swapaxes(by_head(self.key(members)), -1, -2))
        logits, values = ops.cast(logits, "float32") / math.sqrt(self.units / self.heads), by_head(self.value(members))
        if pairs is not None:
            shifts, gains = ops.split(self.of_pairs(pairs), [self.heads], axis=-1)
            logits += ops.cast(ops.moveaxis(shifts, -1, 1), "float32")
        presence = ops.cast(presence, "float32")[:, None, None]
        logits = ops.where(presence > 0, logits + self._bias(presence), -1e9)
        weights = ops.cast(ops.where(presence > 0, ops.softmax(logits), 0), values.dtype)
        if pairs is None:
            read = ops.matmul(weights, values)
        else:
            read = ops.sum(weights[..., None] * values[:, :, None] * (1 + by_head(gains)), axis=3)
        return ops.concatenate(ops.unstack(read, self.heads, axis=1), axis=-1)

    def _bias(self, presence: Tensor) -> Tensor:
        if not self.absence_penalty:
            return ops.log(ops.maximum(presence, 1e-20))
        # From the most present member, or a large penalty would round the logits away.
        return self.absence_penalty * (presence - ops.max(presence, axis=-1, keepdims=True))

    def compute_output_shape(self, queries_shape: Shape) -> Shape:
        return (*queries_shape[:-1], self.units)
