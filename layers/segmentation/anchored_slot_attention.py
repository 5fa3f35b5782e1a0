"""Slot Attention whose slots have a place in the image."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_fixed, check_positive, check_positive_integers
from objectwise.layers.geometry import OUTLINE_FEATURES, centred_grid, outline_moments, squared_distances
from objectwise.layers.loops import repeat, scan
from objectwise.layers.masks import refuses_masks
from objectwise.layers.segmentation.slot_attention import SlotUpdate, compete

_SEED_RADIUS = 1.5  # A start makes later ones unlikely within about this many object widths.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class AnchoredSlotAttention(keras.Layer):
    """Groups a feature map into one background slot and object slots that attend near their own centres.

    Object slots start on cells that are salient and lie far from earlier starts, as in k-means++.
    Lengths are in object widths, measured from the middle of the map.

    Args:
        num_slots: K, with the background as slot 0. No weight depends on it or on `iterations`.
        cell_size: the distance between neighbouring cells, in object widths.
        slot_size: D, the length of a slot.
        iterations: rounds of attention and update.
        seed: seeds the noise that is drawn when none is given.
        patterns: also tell each object slot how its features vary about its centre, for objects of several colours.

    Call arguments:
        features: [B,h,w,C].
        noise: optional, uniform in [0, 1) and [B,K-1]. It places the object slots, and its K replaces `num_slots`.
        active: optional booleans [B,K]. The other slots get no attention.

    Returns:
        `slots` [B,K,D], `centres` [B,K,2] as (row, column), `attention` [B,K,h*w], which sums to 1 over K, and
        `salience` [B,h*w]. Those logits guide the starts and get no gradient from them: train them to predict which
        cells end up as foreground, or leave them at 0 for starts anywhere.

    Example:
        >>> outputs = AnchoredSlotAttention(num_slots=4, cell_size=0.2)(keras.random.normal((2, 6, 9, 8)))
        >>> tuple(outputs["slots"].shape), tuple(outputs["centres"].shape)
        ((2, 4, 32), (2, 4, 2))

    References: Locatello et al., "Object-Centric Learning with Slot Attention", 2020; slot-relative coordinates
    follow Biza et al., "Invariant Slot Attention", 2023.
    """

    def __init__(
        self,
        num_slots: int,
        cell_size: float,
        slot_size: int = 32,
        iterations: int = 4,
        seed: int | None = None,
        patterns: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # Noise stays float32.
        check_positive_integers(num_slots=num_slots, slot_size=slot_size, iterations=iterations)
        check_positive(cell_size=cell_size)
        if num_slots < 2:
            raise ValueError("num_slots must be at least 2: the background and one object.")
        self.seed_generator = keras.random.SeedGenerator(seed)
        policy = self.dtype_policy
        self.feature_norm = keras.layers.LayerNormalization(dtype=policy, name="feature_norm")
        self.slot_norm = keras.layers.LayerNormalization(dtype=policy, name="slot_norm")
        self.key, self.value, self.outline, self.trend = (
            keras.layers.Dense(slot_size, dtype=policy, name=name) for name in ("key", "value", "outline", "trend")
        )
        self.pattern = keras.layers.Dense(slot_size, dtype=policy, name="pattern") if patterns else None
        self.salience = keras.layers.Dense(1, kernel_initializer="zeros", dtype=policy, name="salience")
        self.query = keras.layers.Dense(slot_size + 1, dtype=policy, name="query")
        self.update = SlotUpdate(slot_size, 4 * slot_size, dtype=policy, name="update")

    def build(self, features_shape: Shape) -> None:
        check_axes(self, features_shape, "batch", "height", "width", "channels")
        check_fixed(self, features_shape, "channels")
        self.start = self.add_weight(shape=(2, self.slot_size), name="start")  # Background, object.
        for layer in (self.feature_norm, self.key, self.value, self.salience):
            layer.build((None, None, features_shape[-1]))
        for layer in (self.slot_norm, self.query, self.update):
            layer.build((None, None, self.slot_size))
        self.outline.build((None, None, OUTLINE_FEATURES))
        self.trend.build((None, None, 2 * self.slot_size))
        if self.pattern:
            self.pattern.build((None, None, 3 * self.slot_size))

    def call(self, features: Tensor, noise: Tensor | None = None, active: Tensor | None = None) -> dict[str, Tensor]:
        batch, height, width, channels = ops.shape(features)
        if noise is None:
            noise = keras.random.uniform((batch, self.num_slots - 1), seed=self.seed_generator)
        check_fixed(self, noise.shape, "the slots of `noise`")
        is_object = ops.convert_to_tensor([0.0] + [1.0] * noise.shape[1])[:, None]
        cells = centred_grid(height, width) * self.cell_size  # [N,2]
        features = self.feature_norm(ops.reshape(features, (-1, height * width, channels)))
        keys, values = self.key(features), self.value(features)

        start = ops.repeat(ops.cast(self.start, values.dtype)[None], batch, axis=0)  # [B,2,D]
        salience = ops.cast(self.salience(features), "float32")[..., 0]  # [B,N]
        seeds = _spread_seeds(ops.stop_gradient(salience), cells, noise)  # [B,K-1,N]
        centres = ops.pad(ops.matmul(seeds, cells), [(0, 0), (1, 0), (0, 0)])
        slots = ops.concatenate([start[:, :1], start[:, 1:] + _pool(seeds, values)], axis=1)

        def iterate(slots: Tensor, centres: Tensor, last: bool = False) -> tuple[Tensor, Tensor, Tensor]:
            affinity, focus = self._affinity(slots, keys)
            logits = affinity - is_object * focus * squared_distances(centres, cells)
            attention, weights = compete(logits if active is None else ops.where(active[..., None], logits, -1e9))
            centres, updates = ops.matmul(weights, cells), _pool(weights, values)
            if last:
                updates += self._layout(weights, values, cells, centres)
            return self.update(slots, updates), centres, attention

        settled = repeat(lambda _, before: iterate(*before)[:2], (slots, centres), self.iterations - 1)
        slots, centres, attention = iterate(*settled, last=True)
        return {"slots": slots, "centres": centres, "attention": attention, "salience": salience}

    def _affinity(self, slots: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Returns how well each cell suits each slot [B,K,N], and how tightly each slot keeps to its centre [B,K,1]."""
        queries = self.query(self.slot_norm(slots))
        affinity = ops.einsum("bkd,bnd->bkn", queries[..., :-1] * self.slot_size**-0.5, keys)
        return ops.cast(affinity, "float32"), 4 * ops.softplus(ops.cast(queries[..., -1:], "float32"))

    def _layout(self, weights: Tensor, values: Tensor, cells: Tensor, centres: Tensor) -> Tensor:
        """Returns what a mean of values hides: how the background changes across the image, and objects' outlines."""
        slopes = _pool(weights[:, :1] * (ops.transpose(cells) - centres[:, 0, :, None]), values)  # [B,2,D]
        trend = self.trend(ops.reshape(slopes, (-1, 1, 2 * self.slot_size)))
        weights, centres = weights[:, 1:], centres[:, 1:]
        objects = self.outline(outline_moments(weights, cells, centres))
        if self.pattern:
            rim = squared_distances(centres, cells)
            rim -= ops.sum(weights * rim, axis=-1, keepdims=True)
            ways = [cells[:, 0] - centres[..., :1], cells[:, 1] - centres[..., 1:], rim]
            objects += self.pattern(ops.concatenate([_pool(5 * weights * way, values) for way in ways], axis=-1))
        return ops.concatenate([trend, objects], axis=1)

    def compute_output_spec(
        self, features: Tensor, noise: Tensor | None = None, active: Tensor | None = None
    ) -> dict[str, Tensor]:
        if noise is not None:
            check_fixed(self, noise.shape, "the slots of `noise`")
        batch, height, width, _ = features.shape
        num_slots, cells = self.num_slots if noise is None else noise.shape[1] + 1, height and width and height * width
        return {
            "slots": keras.KerasTensor((batch, num_slots, self.slot_size), self.compute_dtype),
            "centres": keras.KerasTensor((batch, num_slots, 2), "float32"),
            "attention": keras.KerasTensor((batch, num_slots, cells), "float32"),
            "salience": keras.KerasTensor((batch, cells), "float32"),
        }


def _pool(weights: Tensor, values: Tensor) -> Tensor:
    return ops.matmul(ops.cast(weights, values.dtype), values)


def _spread_seeds(salience: Tensor, cells: Tensor, noise: Tensor) -> Tensor:
    """Draws a salient cell, by logits [B,N], for each column of `noise`. Returns one-hots [B,columns,N]."""

    def draw(column: Any, weights: Tensor) -> tuple[Tensor, Tensor]:
        cumulative = ops.cumsum(weights / (ops.max(weights, axis=1, keepdims=True) + 1e-30), axis=1)
        reached = cumulative >= ops.take(noise, column, axis=1)[:, None] * cumulative[:, -1:]
        index = ops.argmax(ops.cast(reached, "int32"), axis=1)
        distances = squared_distances(ops.take(cells, index, axis=0), cells)
        return weights * (1 - ops.exp(-distances / _SEED_RADIUS**2)) ** 4, index

    first = ops.softmax(4 * ops.log_sigmoid(salience), axis=1)  # Fourth powers favour the sure and the far.
    return ops.one_hot(scan(draw, first, noise.shape[1])[1], ops.shape(cells)[0], dtype="float32")
