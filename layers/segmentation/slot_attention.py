"""Slot Attention as published, and the slot update that its variants share."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.loops import repeat
from objectwise.layers.masks import takes_masks, without_masked


class SlotUpdate(keras.Layer):
    """Moves slots [B,K,D] towards what they attended to [B,K,D]: a GRU step, then a residual MLP."""

    def __init__(self, slot_size: int, mlp_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gru = keras.layers.GRUCell(slot_size, dtype=self.dtype_policy, name="gru")
        self.norm = keras.layers.LayerNormalization(dtype=self.dtype_policy, name="norm")
        self.mlp = Mlp([mlp_size, slot_size], dtype=self.dtype_policy, name="mlp")

    def build(self, slots_shape: Shape) -> None:
        self.gru.build((None, slots_shape[-1]))
        self.norm.build(slots_shape)
        self.mlp.build(slots_shape)

    def call(self, slots: Tensor, updates: Tensor) -> Tensor:
        _, num_slots, slot_size = ops.shape(slots)
        state, _ = self.gru(ops.reshape(updates, (-1, slot_size)), [ops.reshape(slots, (-1, slot_size))])
        slots = ops.reshape(state, (-1, num_slots, slot_size))
        return slots + self.mlp(self.norm(slots))


def compete(logits: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Turns logits [B,K,N] into each input's shares of the slots, and each slot's weights over the inputs.

    Both are 0 for the inputs whose `mask` [B,N] is false.
    """
    logits = ops.cast(logits, "float32")  # float16 would round the epsilon away.
    # TensorFlow's softmax would move K to the end, which is slow, and which XLA cannot differentiate in a loop.
    odds = ops.exp(logits - ops.stop_gradient(ops.max(logits, axis=1, keepdims=True)))
    attention = odds / ops.sum(odds, axis=1, keepdims=True)
    weights = attention + 1e-8
    if mask is None:
        return attention, weights / ops.sum(weights, axis=2, keepdims=True)
    attention, weights = (ops.where(mask[:, None], x, 0) for x in (attention, weights))
    return attention, ops.divide_no_nan(weights, ops.sum(weights, axis=2, keepdims=True))


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@takes_masks("features")
class SlotAttention(keras.Layer):
    """Groups a set of feature vectors into slots that compete for them.

    Args:
        num_slots: K. No weight depends on it or on `iterations`.
        slot_size: D, the length of a slot.
        iterations: rounds of attention and update.
        mlp_size: hidden width of the residual MLP.
        seed: seeds the noise that is drawn when none is given.

    Call arguments:
        features: [B,N,C]. Masked ones change no slot, and their attention is 0.
        noise: optional standard normal [B,K,D] that starts the slots. Its K replaces `num_slots`.

    Returns:
        `slots` [B,K,D], and `attention` [B,K,N], which sums to 1 over K.

    Example:
        >>> outputs = SlotAttention(num_slots=4, slot_size=16)(keras.random.normal((2, 50, 8)))
        >>> tuple(outputs["slots"].shape), tuple(outputs["attention"].shape)
        ((2, 4, 16), (2, 4, 50))

    Reference: Locatello et al., "Object-Centric Learning with Slot Attention", 2020.
    """

    def __init__(
        self,
        num_slots: int,
        slot_size: int = 64,
        iterations: int = 3,
        mlp_size: int = 128,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_slots=num_slots, slot_size=slot_size, iterations=iterations, mlp_size=mlp_size)
        self.seed_generator = keras.random.SeedGenerator(seed)
        policy = self.dtype_policy
        self.feature_norm = keras.layers.LayerNormalization(dtype=policy, name="feature_norm")
        self.slot_norm = keras.layers.LayerNormalization(dtype=policy, name="slot_norm")
        self.key, self.value, self.query = (
            keras.layers.Dense(slot_size, use_bias=False, dtype=policy, name=name) for name in ("key", "value", "query")
        )
        self.update = SlotUpdate(slot_size, mlp_size, dtype=policy, name="update")

    def build(self, features_shape: Shape) -> None:
        check_axes(self, features_shape, "batch", "positions", "channels")
        check_fixed(self, features_shape, "channels")
        self.start_mean = self.add_weight(shape=(1, self.slot_size), name="start_mean")
        self.start_log_scale = self.add_weight(shape=(1, self.slot_size), name="start_log_scale")
        for layer in (self.feature_norm, self.key, self.value):
            layer.build(features_shape)
        for layer in (self.slot_norm, self.query, self.update):
            layer.build((None, None, self.slot_size))

    def call(self, features: Tensor, noise: Tensor | None = None, *, features_mask: Tensor = None) -> dict[str, Tensor]:
        if noise is None:
            shape = (ops.shape(features)[0], self.num_slots, self.slot_size)
            noise = keras.random.normal(shape, seed=self.seed_generator)
        features = self.feature_norm(without_masked(features, features_mask))
        keys, values = self.key(features), self.value(features)
        slots = self.start_mean + ops.exp(self.start_log_scale) * ops.cast(noise, self.compute_dtype)

        def iterate(slots: Tensor) -> tuple[Tensor, Tensor]:
            queries = self.query(self.slot_norm(slots)) * self.slot_size**-0.5
            attention, weights = compete(ops.einsum("bkd,bnd->bkn", queries, keys), features_mask)  # [B,K,N]
            return self.update(slots, ops.matmul(ops.cast(weights, values.dtype), values)), attention

        slots, attention = iterate(repeat(lambda _, slots: iterate(slots)[0], slots, self.iterations - 1))
        return {"slots": slots, "attention": attention}

    def compute_mask(self, features: Tensor, mask: Tensor = None) -> None:
        return None  # No slot is padding.

    def compute_output_spec(self, features: Tensor, noise: Tensor | None = None) -> dict[str, Tensor]:
        batch, positions, _ = features.shape
        num_slots = self.num_slots if noise is None else noise.shape[1]
        return {
            "slots": keras.KerasTensor((batch, num_slots, self.slot_size), self.compute_dtype),
            "attention": keras.KerasTensor((batch, num_slots, positions), "float32"),
        }
