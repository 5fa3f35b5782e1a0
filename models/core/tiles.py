"""Applies a function to a large picture in parts, which bounds the memory that it needs."""

from collections.abc import Callable

import tensorflow as tf


def in_tiles(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    size: tf.Tensor,
    dtype: tf.DType,
    side: int | tf.Tensor,
    margin: int = 0,
    multiple: int = 1,
) -> tf.Tensor:
    """Returns [H,W,C], which is what the function gives for the whole if it looks no further than the margin.

    Args:
        function: takes the first and the end row and column of a window, and returns its [h,w,C].
        size: H and W.
        dtype: of the function's result.
        side: the longest side of a tile, without its margins.
        margin: pixels around each tile that are computed and dropped.
        multiple: every window starts at a multiple of this.
    """
    margin = _parts(margin, multiple) * multiple
    counts = tf.where(size <= side + 2 * margin, 1, _parts(size, side))
    tile = _parts(size, counts * multiple) * multiple

    def core(index: tf.Tensor) -> tf.Tensor:
        corner = tf.stack([index // counts[1], index % counts[1]]) * tile
        start = tf.minimum(tf.maximum(corner - margin, 0), size - 1)
        top, left = tf.unstack(corner - start)
        part = function(start, tf.minimum(corner + tile + margin, size))[top : top + tile[0], left : left + tile[1]]
        return tf.pad(part, [[0, tile[0] - tf.shape(part)[0]], [0, tile[1] - tf.shape(part)[1]], [0, 0]])

    tiles = tf.map_fn(core, tf.range(counts[0] * counts[1]), fn_output_signature=dtype, parallel_iterations=1)
    rows = tf.transpose(tf.reshape(tiles, (counts[0], counts[1], tile[0], -1)), (0, 2, 1, 3))
    whole = tf.reshape(rows, (counts[0] * tile[0], counts[1] * tile[1], tiles.shape[-1]))
    return whole[: size[0], : size[1]]


def window(picture: tf.Tensor, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    return picture[start[0] : end[0], start[1] : end[1]]


def _parts(length: tf.Tensor | int, part: tf.Tensor | int) -> tf.Tensor:
    return -(-length // part)
