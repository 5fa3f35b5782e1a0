"""Applies a function to a large picture in parts, which bounds the memory that it needs."""

from collections.abc import Callable, Sequence

import tensorflow as tf

_PIXELS_AT_ONCE = 2**21


def in_tiles(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    size: tf.Tensor,
    channels: int,
    dtype: tf.DType,
    side: int | tf.Tensor,
    margin: int = 0,
    multiple: int = 1,
) -> tf.Tensor:
    """Returns [H,W,C], which is what the function gives for the whole if it looks no further than the margin.

    Args:
        function: takes the first and the end row and column of a window, and returns its [h,w,C].
        size: H and W.
        channels, dtype: of the function's result.
        side: the longest side of a tile, without its margins.
        margin: pixels around each tile that are computed and dropped.
        multiple: every window starts at a multiple of this.
    """
    margin = _parts(margin, multiple) * multiple
    counts = tf.where(size <= side + 2 * margin, 1, _parts(size, side))
    tile = _parts(size, counts * multiple) * multiple

    def core(top: tf.Tensor, left: tf.Tensor) -> tf.Tensor:
        corner = tf.stack([top, left])
        start = tf.minimum(tf.maximum(corner - margin, 0), size - 1)
        part = window(function(start, tf.minimum(corner + tile + margin, size)), corner - start, corner - start + tile)
        return tf.pad(part, [[0, 0], [0, tile[1] - tf.shape(part)[1]], [0, 0]])

    def band(top: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tuple[()]]:
        lefts = tf.range(0, size[1], tile[1])
        parts = tf.map_fn(lambda left: core(top, left), lefts, fn_output_signature=dtype, parallel_iterations=1)
        return tf.reshape(tf.transpose(parts, (1, 0, 2, 3)), (tf.shape(parts)[1], -1, channels))[:, : size[1]], ()

    return by_rows(band, blank((size[0], size[1], channels), dtype), tile[0])[0]


def blank(shape: Sequence[tf.Tensor | int] | tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns zeros that `by_rows` may write over. Those of `tf.zeros` may be shared, or be a constant."""
    return tf.raw_ops.Empty(shape=shape, dtype=dtype, init=True)


def by_rows(
    function: Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tuple]],
    whole: tf.Tensor,
    rows: tf.Tensor | None = None,
    lists: Sequence[tf.TensorSpec] = (),
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Writes over a large tensor some rows at a time. Any other way holds two or three copies of it.

    Args:
        function: takes the first row's number and the rows, and returns new rows, and a part of each of the `lists`.
        whole: [H,W,…], from `blank` or from this function. Nothing else may use it.
        rows: how many at a time. The default is about two million pixels.
        lists: what else to gather. Their parts are joined along the first axis.
    """
    height = tf.shape(whole)[0]
    rows = tf.maximum(_PIXELS_AT_ONCE // tf.shape(whole)[1], 1) if rows is None else rows

    def replace(top: tf.Tensor, old: tf.Tensor, gathered: list[tf.TensorArray]) -> tuple:
        places = tf.range(top, tf.minimum(top + rows, height))
        new, parts = function(top, tf.gather(old, places))
        # All that reads the old rows must be done before they are written over.
        with tf.control_dependencies([new, *parts]):
            new = tf.ensure_shape(tf.raw_ops.InplaceUpdate(x=old, i=places, v=new), old.shape)
        return top + rows, new, [array.write(top // rows, part) for array, part in zip(gathered, parts, strict=True)]

    empty = [tf.TensorArray(x.dtype, _parts(height, rows), infer_shape=False, element_shape=x.shape) for x in lists]
    _, whole, gathered = tf.while_loop(lambda top, *_: top < height, replace, (0, whole, empty), parallel_iterations=1)
    return whole, [array.concat() for array in gathered]


def window(picture: tf.Tensor, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    return picture[start[0] : end[0], start[1] : end[1]]


def _parts(length: tf.Tensor | int, part: tf.Tensor | int) -> tf.Tensor:
    return -(-length // part)
