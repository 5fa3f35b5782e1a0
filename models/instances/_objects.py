"""Draws the objects that were chosen from a picture's views into one segmentation, and describes each."""

import tensorflow as tf

from objectwise.models.core.base import Tensors
from objectwise.models.core.tiles import blank, by_rows
from objectwise.models.instances._sizes import Views
from objectwise.models.instances._views import rows_of
from objectwise.models.instances.levels import standardised


def objects_of(picture: tf.Tensor, levels: tf.Tensor, views: Views, kept: tf.Tensor) -> Tensors:
    """Objects are numbered in the order in which their first pixels are read."""
    size, kept_ones = tf.shape(picture)[:2], tf.cast(tf.where(kept)[:, 0], tf.int32)
    count = tf.size(kept_ones) + 1
    numbers = tf.cumsum(tf.cast(kept, tf.int32)) * tf.cast(kept, tf.int32)
    used = tf.unique(tf.gather(views.origins, kept_ones)).y

    def draw(start: tf.Tensor, empty: tf.Tensor) -> tuple[tf.Tensor, tuple]:
        end = start + tf.shape(empty)[0]

        def add(turn: tf.Tensor, drawn: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            own = rows_of(views.fields.read(used[turn]), views.numbers.read(used[turn]), size, start, end)
            own = tf.gather(numbers, tf.where(own < 0, 0, own + views.firsts[used[turn]]))
            return turn + 1, tf.ensure_shape(tf.where(drawn > 0, drawn, own), drawn.shape)

        drawn = tf.while_loop(lambda turn, _: turn < tf.size(used), add, (0, empty), parallel_iterations=1)[1]
        places = tf.cast(tf.where(drawn > 0), tf.int32)
        owners, row, column = tf.gather_nd(drawn, places), places[:, 0] + start, places[:, 1]
        colours = standardised(tf.gather_nd(picture[start:end], places)[None, None], levels)[0, 0]
        extremes = tf.stack([column, row, -column - 1, -row - 1, row * size[1] + column], axis=-1)
        sums = tf.math.unsorted_segment_sum(tf.pad(colours, [[0, 0], [1, 0]], constant_values=1), owners, count)
        return drawn, (tf.math.unsorted_segment_min(extremes, owners, count)[None], sums[None])

    lists = [tf.TensorSpec((None, None, 5), tf.int32), tf.TensorSpec((None, None, 4))]
    drawn, (extremes, sums) = by_rows(draw, blank(size, tf.int32), lists=lists)
    extremes, sums = tf.reduce_min(extremes, axis=0), tf.reduce_sum(sums, axis=0)
    order = tf.argsort(extremes[:, 4])[: tf.math.count_nonzero(sums[:, 0], dtype=tf.int32)]
    extremes, sums = tf.cast(tf.gather(extremes, order), tf.float32), tf.gather(sums, order)
    sides, areas = -extremes[:, 2:4] - extremes[:, :2], sums[:, :1]
    final = tf.scatter_nd(order[:, None], tf.range(1, tf.size(order) + 1), [count])
    return {
        "segmentation": by_rows(lambda _, rows: (tf.gather(final, rows), ()), drawn)[0],
        "boxes": tf.concat([extremes[:, :2], sides], axis=-1),
        "scores": tf.gather(views.scores, tf.gather(kept_ones, order - 1)),
        "count": tf.size(order),
        "vectors": tf.concat([sums[:, 1:] / areas, tf.math.log(tf.concat([tf.sqrt(areas), sides], axis=-1))], axis=-1),
    }
