"""Looks again at a large photograph of small objects, in tiles, and adds what they show."""

import math
from collections.abc import Callable

import tensorflow as tf

from objectwise.models.core import tiles
from objectwise.models.core.base import Tensors

_SMALL, _TINY = 12.0, 5.0  # In patches of a look: objects that a closer one may replace, and those that call for it.
_FEWEST_TINY = 4
_OVERLAP = 0.16  # Of the distance between tiles, on each side.
_LEAST_DETAIL = (1.05, 0.7)  # The picture's pixels for each of the backbone's, in a first closer look and a later one.
_SCATTERED = 0.2
_PART = 3.0  # An object is a part of a surer one that is this many times as large.


def with_closer_looks(
    look: Callable[[tf.Tensor], Tensors], picture: tf.Tensor, patches: int, patch_size: int, most: int, sure: float
) -> Tensors:
    """Each look has tiles of half the last one's side.

    Args:
        look: returns the `segmentation`, `scores` and `vectors` of a picture or a tile [H,W,3].
        picture: the whole.
        patches, patch_size: how many of them a look has, and their side in the backbone's pixels.
        most: closer looks.
        sure: the least score of an object that a tile adds.
    """
    size = tf.cast(tf.shape(picture)[:2], tf.float32)

    def patch_area(depth: tf.Tensor) -> tf.Tensor:
        return tf.reduce_prod(size) / patches / 4 ** tf.cast(depth, tf.float32)

    def calls_for_more(depth: tf.Tensor, found: Tensors) -> tf.Tensor:
        def has_more() -> tf.Tensor:
            areas, is_sure = areas_of(found), found["scores"] >= sure
            tiny = tf.math.count_nonzero(is_sure & (areas > 0) & (areas < _TINY * patch_area(depth)))
            is_blind = ~tf.reduce_any(is_sure) | tf.reduce_any(_are_scattered(found))
            return (tiny >= _FEWEST_TINY) | ((depth == 0) & is_blind)

        has_detail = patch_area(depth + 1) >= (tf.where(depth == 0, *_LEAST_DETAIL) * patch_size) ** 2
        return tf.cond((depth < most) & has_detail, has_more, lambda: tf.constant(False))

    def closer(depth: tf.Tensor, found: Tensors) -> tuple[tf.Tensor, Tensors]:
        found = found | {
            "scores": tf.where(_are_scattered(found), tf.minimum(found["scores"], sure / 2), found["scores"])
        }
        step = tf.sqrt(tf.reduce_prod(size)) / 2 ** tf.cast(depth + 1, tf.float32)
        counts = tf.maximum(tf.cast(tf.round(size / step), tf.int32), 1)

        def add_tile(index: tf.Tensor, found: Tensors) -> tuple[tf.Tensor, Tensors]:
            place, side = (
                tf.cast([index // counts[1], index % counts[1]], tf.float32),
                size / tf.cast(counts, tf.float32),
            )
            start = tf.cast(tf.maximum((place - _OVERLAP) * side, 0), tf.int32)
            end = tf.cast(tf.minimum((place + 1 + _OVERLAP) * side, size), tf.int32)
            seen = look(tiles.window(picture, start, end))
            is_wanted = (seen["scores"] >= sure) & (areas_of(seen) < _SMALL * patch_area(depth))
            return index + 1, _added(found, seen, is_wanted, start, end)

        return depth + 1, _loop(lambda index, _: index < tf.reduce_prod(counts), add_tile, found)

    return _loop(calls_for_more, closer, look(picture)) if most else look(picture)


def areas_of(found: Tensors) -> tf.Tensor:
    count = tf.size(found["scores"]) + 1
    return tf.cast(tf.math.bincount(found["segmentation"], minlength=count)[1:], tf.float32)


def _are_scattered(found: Tensors) -> tf.Tensor:
    """Many things that are too small to tell apart come out as one object, which is spread far beyond its area."""
    numbers, count = found["segmentation"][::4, ::4], tf.size(found["scores"]) + 1
    places = tf.cast(tf.where(numbers > 0), tf.float32)
    powers = tf.concat([places, places**2, tf.reduce_prod(places, axis=1, keepdims=True)], axis=1)
    means = tf.math.unsorted_segment_mean(powers, tf.gather_nd(numbers, tf.where(numbers > 0)), count)[1:]
    variances = (
        tf.reduce_prod(means[:, 2:4] - means[:, :2] ** 2, axis=1) - (means[:, 4] - means[:, 0] * means[:, 1]) ** 2
    )
    spread = 4 * math.pi * tf.sqrt(tf.nn.relu(variances))  # The area of an ellipse with these moments.
    areas = tf.cast(tf.math.bincount(numbers, minlength=count)[1:], tf.float32)
    return (areas < _SCATTERED * spread) & (spread > 0.1 * tf.cast(tf.size(numbers), tf.float32))


def _loop(goes_on: Callable[..., tf.Tensor], turn: Callable[..., tuple], found: Tensors) -> Tensors:
    width = found["vectors"].shape[-1]
    shapes = {"segmentation": (None, None), "scores": (None,), "vectors": (None, width)}
    free = (tf.TensorShape(()), {key: tf.TensorShape(shape) for key, shape in shapes.items()})
    return tf.while_loop(goes_on, turn, (tf.constant(0), found), free, parallel_iterations=1)[1]


def _added(found: Tensors, seen: Tensors, is_wanted: tf.Tensor, start: tf.Tensor, end: tf.Tensor) -> Tensors:
    """Draws a tile's objects over the others, but for those that it cuts and those that are parts."""
    size, new, old = (
        tf.shape(found["segmentation"]),
        seen["segmentation"],
        tiles.window(found["segmentation"], start, end),
    )
    counts = tf.size(seen["scores"]) + 1, tf.size(found["scores"]) + 1
    inner_edges = (start[0] > 0, end[0] < size[0], start[1] > 0, end[1] < size[1])
    lines = zip((new[0], new[-1], new[:, 0], new[:, -1]), inner_edges, strict=True)
    on_edges = tf.concat([line * tf.cast(is_inner, tf.int32) for line, is_inner in lines], axis=0)
    is_cut = tf.math.bincount(on_edges, minlength=counts[0])[1:] > 0

    shared = tf.reshape(tf.math.bincount(new * counts[1] + old, minlength=counts[0] * counts[1]), counts)
    shared, new_areas, old_areas = tf.cast(shared[1:, 1:], tf.float32), areas_of(seen)[:, None], areas_of(found)
    is_inside = (
        (shared > 0.5 * new_areas) & (old_areas > _PART * new_areas) & (found["scores"] > seen["scores"][:, None])
    )
    is_added = is_wanted & ~is_cut & ~tf.reduce_any(is_inside, axis=1)
    is_kept = tf.linalg.matvec(shared, tf.cast(is_added, tf.float32), transpose_a=True) < 0.4 * old_areas

    def numbers(wanted: tf.Tensor, first: tf.Tensor | int) -> tf.Tensor:
        return tf.pad(tf.where(wanted, tf.range(tf.size(wanted)) + first, 0), [(1, 0)])

    added = tf.pad(tf.gather(numbers(is_added, counts[1]), new), tf.stack([start, size - end], axis=1))
    segmentation = tf.where(added > 0, added, tf.gather(numbers(is_kept, 1), found["segmentation"]))
    return {"segmentation": segmentation} | {
        key: tf.concat([found[key], seen[key]], 0) for key in ("scores", "vectors")
    }
