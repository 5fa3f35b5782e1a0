"""The Set Transformer, for sets whose members may be absent."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import takes_masks, without_masked
from objectwise.layers.set_attention import SetAttention


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@takes_masks("queries", "members")
class SetAttentionBlock(keras.Layer):
    """`SetAttention` and then an MLP, each added to its input and followed by layer norm.

    Args:
        units: of the queries and the output.
        heads: how many attend side by side.
        absence_penalty: see `SetAttention`.

    Call shapes: `queries` [B,Q,units], `members` [B,M,G] and `presence` [B,M] in; [B,Q,units] out. A masked member
    is absent, and the queries' mask passes on.

    Example:
        >>> members = keras.ops.ones((2, 5, 8))
        >>> tuple(SetAttentionBlock(8)(members, members, keras.ops.ones((2, 5))).shape)
        (2, 5, 8)

    Reference: see `SetTransformer`.
    """

    def __init__(self, units: int, heads: int = 1, absence_penalty: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        policy = self.dtype_policy
        self.attention = SetAttention(units, heads, absence_penalty, dtype=policy, name="attention")
        self.mlp = Mlp([2 * units, units], dtype=policy, name="mlp")
        self.norms = [keras.layers.LayerNormalization(dtype=policy, name=f"norm_{index}") for index in range(2)]

    def build(self, queries_shape: Shape, members_shape: Shape) -> None:
        check_fixed(self, queries_shape, "features")
        if queries_shape[-1] != self.units:
            raise ValueError(f"SetAttentionBlock takes queries of {self.units} units, not {tuple(queries_shape)}.")
        self.attention.build(queries_shape, members_shape)
        for layer in (self.mlp, *self.norms):
            layer.build(queries_shape)

    def call(self, queries: Tensor, members: Tensor, presence: Tensor, *, members_mask: Tensor = None) -> Tensor:
        read = self.norms[0](queries + self.attention(queries, members, presence, members_mask=members_mask))
        return self.norms[1](read + self.mlp(read))

    def compute_output_shape(self, queries_shape: Shape) -> Shape:
        return queries_shape


class _ProjectedAttention(keras.Layer):
    """`SetAttention` and a linear map, with the arguments of a `SetAttentionBlock`."""

    def __init__(self, units: int, heads: int, absence_penalty: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention = SetAttention(units, heads, absence_penalty, dtype=self.dtype_policy, name="attention")
        self.projection = keras.layers.Dense(units, dtype=self.dtype_policy, name="projection")

    def build(self, queries_shape: Shape, members_shape: Shape) -> None:
        self.attention.build(queries_shape, members_shape)
        self.projection.build(queries_shape)

    def call(self, queries: Tensor, members: Tensor, presence: Tensor) -> Tensor:
        return self.projection(self.attention(queries, members, presence))


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@takes_masks("members")
class SetTransformer(keras.Layer):
    """Sums a set up in a few vectors. Neither the members' order nor an absent member changes them.

    Args:
        num_outputs: how many learned queries pool the set.
        output_size: the length of each.
        units: the width of the blocks in which the members attend to each other.
        heads: the attention heads of each block.
        depth: how many of those blocks there are.
        absence_penalty: see `SetAttention`.
        plain_pooling: whether the queries only attend and project, as the SCAE's do. Otherwise they have a whole block.

    Call shapes: `members` [B,M,F] and `presence` [B,M] from 0 to 1 in; [B,num_outputs,output_size] out. A masked
    member is absent.

    Example:
        >>> tuple(SetTransformer(3, 8)(keras.ops.ones((2, 5, 2)), keras.ops.ones((2, 5))).shape)
        (2, 3, 8)

    Reference: Lee, Lee, Kim, Kosiorek, Choi and Teh, "Set Transformer", 2019.
    """

    def __init__(
        self,
        num_outputs: int,
        output_size: int,
        units: int = 16,
        heads: int = 1,
        depth: int = 3,
        absence_penalty: float = 0.0,
        plain_pooling: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_outputs=num_outputs, output_size=output_size, depth=depth)
        policy = self.dtype_policy
        self.blocks = [
            SetAttentionBlock(units, heads, absence_penalty, dtype=policy, name=f"block_{index}")
            for index in range(depth)
        ]
        self.embedding = keras.layers.Dense(units, dtype=policy, name="embedding")
        self.widening = keras.layers.Dense(output_size, dtype=policy, name="widening")
        pooling = _ProjectedAttention if plain_pooling else SetAttentionBlock
        self.pooling = pooling(output_size, heads, absence_penalty, dtype=policy, name="pooling")

    def build(self, members_shape: Shape) -> None:
        check_axes(self, members_shape, "batch", "members", "features")
        check_fixed(self, members_shape, "features")
        self.embedding.build(members_shape)
        for block in self.blocks:
            block.build((None, None, self.units), (None, None, self.units))
        self.widening.build((None, None, self.units))
        self.pooling.build((None, None, self.output_size), (None, None, self.output_size))
        shape, spread = (self.num_outputs, self.output_size), keras.initializers.RandomNormal(stddev=1.0)
        self.queries = self.add_weight(shape=shape, initializer=spread, name="queries")

    def call(self, members: Tensor, presence: Tensor, *, members_mask: Tensor = None) -> Tensor:
        presence = without_masked(presence, members_mask)
        members = self.embedding(ops.where(presence[..., None] > 0, members, 0))
        for block in self.blocks:
            members = block(members, members, presence)
        queries = self.queries + ops.zeros_like(members[:, :1, :1])
        return self.pooling(queries, self.widening(members), presence)

    def compute_mask(self, members: Tensor, mask: Tensor = None) -> None:
        return None  # No output is padding.

    def compute_output_shape(self, members_shape: Shape) -> Shape:
        return members_shape[0], self.num_outputs, self.output_size
