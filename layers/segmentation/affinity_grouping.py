"""Groups a grid of feature vectors into connected regions, and chooses how many."""

import math
from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, Tensor, check_axes, check_positive, check_positive_integers
from objectwise.layers.masks import refuses_masks

_SIZE_POWER, _CONTRAST_POWER, _NECK_POWER = 0.5, 0.7, 0.4
_OBJECT_WEIGHT = 0.6  # In the size of a group, a patch counts from exp(-this) to exp(this) times, by its objectness.
_NEVER = 1e9  # The cost of an edge inside a group.


def _unit(vectors: Tensor) -> Tensor:
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-12)


def _distance(vectors: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return ops.sum(ops.square(ops.take(vectors, first, axis=0) - ops.take(vectors, second, axis=0)), axis=-1)


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class AffinityGrouping(keras.Layer):
    """Splits a feature map into connected groups. It has no weights and no gradient. The method is our own.

    Each patch is first averaged with those that are like it and near it. Neighbouring groups then merge while that
    costs less than `threshold`. The cost is Ward's, with less weight on size, times the contrast along their border.
    A border that is short for the groups' size raises it, and so does objectness.

    Args:
        num_slots: the most groups, with the backdrop. Merging goes on past `threshold` until they fit.
        threshold: higher gives fewer and larger groups.
        backdrop: from 0 to 1. See `objectness`.
        diffusions: rounds of averaging.
        temperature: of the cosine in the weights of the average.
        reach: the squared distance, as a share of the map's area, at which those weights fall to 1/e.

    Call arguments:
        features: [B,h,w,D], centred, so that unlike patches have a cosine near 0.
        objectness: optional logits [B,h,w]. Groups whose mean is below the logit of `backdrop` all become group 0.
        coarseness: multiplies `threshold`.

    Returns:
        int32 [B,h,w]. Groups are numbered from the largest down: from 1 with `objectness`, and otherwise from 0.

    Example:
        >>> features = keras.ops.one_hot([[[0, 0, 1], [0, 0, 1]]], 2)
        >>> keras.ops.convert_to_numpy(AffinityGrouping(num_slots=4)(features)).tolist()
        [[[0, 0, 1], [0, 0, 1]]]
    """

    def __init__(
        self,
        num_slots: int,
        threshold: float = 0.1,
        backdrop: float = 0.3,
        diffusions: int = 3,
        temperature: float = 0.1,
        reach: float = 0.15,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        check_positive_integers(num_slots=num_slots, diffusions=diffusions)
        check_positive(threshold=threshold, temperature=temperature, reach=reach)
        if not 0 <= backdrop < 1:
            raise ValueError(f"backdrop must be at least 0 and less than 1, not {backdrop}.")

    def build(self, features_shape: Shape) -> None:
        check_axes(self, features_shape, "batch", "rows", "columns", "channels")

    def call(self, features: Tensor, objectness: Tensor | None = None, coarseness: float = 1.0) -> Tensor:
        batch, rows, columns, width = ops.shape(features)
        patches = rows * columns
        vectors = _unit(ops.reshape(ops.stop_gradient(ops.cast(features, "float32")), (batch, patches, width)))
        diffused = self._diffuse(vectors, rows, columns)
        # The batch is one graph with no edge between images. A group is known by the index of one of its patches.
        grid = ops.reshape(ops.arange(batch * patches, dtype="int32"), (batch, rows, columns))
        logits = ops.zeros_like(grid, dtype="float32") if objectness is None else ops.cast(objectness, "float32")
        logits, first = ops.reshape(logits, (-1,)), int(objectness is not None)
        vectors, diffused = (ops.reshape(x, (-1, width)) for x in (vectors, diffused))
        margins = logits - math.log(max(self.backdrop * first, 1e-30) / (1 - self.backdrop))
        weights = ops.exp(_OBJECT_WEIGHT * ops.tanh(logits))
        groups = self._merge(
            grid, vectors, diffused, weights, margins, self.num_slots - first, self.threshold * coarseness
        )
        sizes = _object_sizes(groups, margins)
        # Equal sizes are told apart by place, since sorting is not stable on every backend.
        order = ops.arange(patches, dtype="int32") - ops.reshape(sizes, (batch, patches)) * patches
        ranks = ops.cast(ops.reshape(ops.argsort(ops.argsort(order)), (-1,)), "int32") + first
        return ops.take(
            ops.where((sizes > 0) & (ranks < self.num_slots), ranks, 0), ops.reshape(groups, ops.shape(grid))
        )

    def _diffuse(self, vectors: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        index = ops.arange(rows * columns, dtype="int32")
        apart = sum(ops.square(ops.cast(x[:, None] - x, "float32")) for x in (index // columns, index % columns))
        far = apart / (self.reach * ops.cast(rows * columns, "float32"))
        for _ in range(self.diffusions):
            weights = ops.softmax(ops.einsum("bnd,bmd->bnm", vectors / self.temperature, vectors) - far)
            vectors = _unit(ops.matmul(weights, vectors))
        return vectors

    def _merge(
        self, grid: Tensor, vectors: Tensor, diffused: Tensor, weights: Tensor, margins: Tensor, most: int, limit: float
    ) -> Tensor:
        """Returns each patch's group. In a round, all pairs that are each other's cheapest neighbour merge at once."""
        batch, rows, columns = ops.shape(grid)
        patches, nodes = rows * columns, ops.reshape(grid, (-1,))
        count = batch * patches
        # Edges to the right and down. At the border they join a patch to itself, and so never count.
        right = ops.concatenate([grid[:, :, 1:], grid[:, :, -1:]], axis=2)
        below = ops.concatenate([grid[:, 1:], grid[:, -1:]], axis=1)
        starts, ends = (ops.reshape(ops.stack(x, axis=1), (-1,)) for x in ((grid, grid), (right, below)))
        contrasts = _distance(vectors, starts, ends)
        # Distances between groups' means follow from these, at less cost in each round than from the vectors.
        weighted = ops.reshape(diffused * weights[:, None], (batch, patches, -1))
        products = ops.reshape(ops.einsum("bnd,bmd->bnm", weighted, weighted), (count, patches))

        def merge_pairs(groups: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
            sides = ops.take(groups, starts), ops.take(groups, ends)
            low, high = ops.minimum(*sides), ops.maximum(*sides)
            totals = ops.segment_sum(weights, groups, count)
            sums = ops.reshape(ops.segment_sum(products, groups, count), (batch, patches, patches))
            sums = ops.segment_sum(ops.reshape(ops.transpose(sums, (0, 2, 1)), (count, patches)), groups, count)

            def product(a: Tensor, b: Tensor) -> Tensor:
                summed = ops.take(ops.reshape(sums, (-1,)), a * patches + b % patches)
                return summed / (ops.take(totals, a) * ops.take(totals, b))

            distance = ops.relu(product(low, low) + product(high, high) - 2 * product(low, high))
            size = 1 / (1 / ops.take(totals, low) + 1 / ops.take(totals, high))
            border = low * patches + high % patches
            length, contrast = (
                ops.take(ops.segment_sum(x, border, count * patches), border) for x in (ops.ones_like(size), contrasts)
            )
            cost = distance * (size / ops.cast(patches, "float32")) ** _SIZE_POWER
            cost *= (contrast / length) ** _CONTRAST_POWER * (ops.sqrt(size) / length) ** _NECK_POWER
            cost = ops.where(low == high, _NEVER, cost)

            objects = ops.sum(ops.reshape(ops.minimum(_object_sizes(groups, margins), 1), (batch, patches)), axis=1)
            by_image = ops.reshape(cost, (batch, 2 * patches))
            forced = (objects > most)[:, None] & (by_image == ops.min(by_image, axis=1, keepdims=True))
            allowed = ((cost < limit) | ops.reshape(forced, (-1,))) & (low != high)

            own, other, cost, allowed = map(ops.concatenate, ([low, high], [high, low], [cost] * 2, [allowed] * 2))
            cheapest = allowed & (-cost == ops.take(ops.segment_max(-cost, own, count), own))
            partner = ops.segment_max(ops.where(cheapest, other, -1), own, count)
            partner = ops.where(partner < 0, nodes, partner)
            merged = ops.where(ops.take(partner, partner) == nodes, ops.minimum(partner, nodes), nodes)
            return ops.reshape(ops.take(merged, groups), ops.shape(nodes)), ops.any(merged != nodes)

        return ops.while_loop(lambda _, changed: changed, merge_pairs, (nodes, ops.convert_to_tensor(True)))[0]

    def compute_output_spec(
        self, features: Tensor, objectness: Tensor | None = None, coarseness: float = 1.0
    ) -> Tensor:
        return keras.KerasTensor(features.shape[:-1], "int32")


def _object_sizes(groups: Tensor, margins: Tensor) -> Tensor:
    """Returns each group's number of patches, and 0 for those of the backdrop."""
    count = ops.shape(groups)[0]
    sizes = ops.segment_sum(ops.ones_like(groups), groups, count)
    return ops.where(ops.segment_sum(margins, groups, count) >= 0, sizes, 0)
