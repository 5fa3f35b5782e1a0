"""Finds the objects that the network sees in a picture at one size, and draws them at the picture's own."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.layers import FlowGrouping, FlowNetwork
from objectwise.layers.instances.flow_grouping import sureness
from objectwise.models.core.tiles import by_rows, in_tiles, window
from objectwise.models.instances.levels import standardised

_UNITS = (16.0, 100.0, 100.0, 127.0)  # Of the logit, the two steps and the sureness, which are kept as bytes.
_FEWEST_PIXELS = 12


class View(NamedTuple):
    """One resized picture. Its background is one of the N, with a score of 0."""

    fields: tf.Tensor  # int8 [h,w,4]
    numbers: tf.Tensor  # [h,w], each pixel's object, below N.
    scores: tf.Tensor  # [N]
    areas: tf.Tensor  # [N], in pixels of the view.

    def without_above(self, share: tf.Tensor) -> "View":
        """Gives a score of 0 to the objects that cover more than a share of the picture."""
        return self._replace(scores=tf.where(self.areas > share * tf.reduce_sum(self.areas), 0.0, self.scores))


def view_of(
    picture: tf.Tensor, levels: tf.Tensor, scale: tf.Tensor, network: FlowNetwork, grouping: FlowGrouping, tile: int
) -> View:
    """The tiles leave no trace: their margins hold all that the network looks at, and all that a path crosses."""
    size = tf.maximum(tf.cast(tf.round(tf.cast(tf.shape(picture)[:2], tf.float32) * scale), tf.int32), 1)
    resized = tf.cond(scale == 1, lambda: picture, lambda: _resized(picture, size, scale))

    def fields_in(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        found = tf.cast(network(standardised(window(resized, start, end)[None], levels))[0], tf.float32)
        return tf.saturate_cast(tf.round(tf.concat([found, sureness(found)[..., None]], axis=-1) * _UNITS), tf.int8)

    def middles_in(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        middles = grouping(tf.cast(window(fields, start, end)[None, ..., :3], tf.float32) / _UNITS[:3])["middles"][0]
        row = middles // (end[1] - start[1])
        in_whole = middles + row * (size[1] - end[1] + start[1]) + start[0] * size[1] + start[1]
        return tf.where(middles < 0, -1, in_whole)[..., None]

    fields = in_tiles(fields_in, size, 4, tf.int8, tile, network.reach, network.stride)
    return _numbered(fields, in_tiles(middles_in, size, 1, tf.int32, tile, grouping.reach))


def _numbered(fields: tf.Tensor, middles: tf.Tensor) -> View:
    def count(top: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tuple]:
        names, numbers = tf.unique(tf.reshape(rows, [-1]))
        sure = tf.cast(tf.reshape(fields[top : top + tf.shape(rows)[0], :, 3], [-1]), tf.int32)
        sums = tf.math.unsorted_segment_sum(tf.stack([tf.ones_like(sure), sure], axis=1), numbers, tf.size(names))
        return rows, (names, tf.cast(sums, tf.float32))

    def renumber(_: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tuple]:
        own, numbers = tf.unique(tf.reshape(rows, [-1]))
        return tf.reshape(tf.gather(tf.searchsorted(names, own), numbers), tf.shape(rows)), ()

    middles, (seen, sums) = by_rows(count, middles, lists=[tf.TensorSpec([None], tf.int32), tf.TensorSpec((None, 2))])
    names = tf.sort(tf.unique(seen).y)
    areas, total = tf.unstack(tf.math.unsorted_segment_sum(sums, tf.searchsorted(names, seen), tf.size(names)), 2, 1)
    scores = tf.where((names >= 0) & (areas >= _FEWEST_PIXELS), total / areas / _UNITS[3], 0)
    return View(fields, tf.squeeze(by_rows(renumber, middles)[0], 2), scores, areas)


def _resized(picture: tf.Tensor, size: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    resized = tf.cond(scale > 1, lambda: tf.image.resize(picture, size), lambda: tf.image.resize(picture, size, "area"))
    return tf.cast(tf.round(resized), tf.uint8)


def rows_of(fields: tf.Tensor, numbers: tf.Tensor, size: tf.Tensor, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """Returns some rows of a view's `numbers` at another size, with -1 outside its objects.

    The fields are interpolated, and each pixel takes the number a step along its flow. So outlines stay smooth.
    """
    own = tf.shape(numbers)

    def resized() -> tf.Tensor:
        scale, last = tf.cast(own / size, tf.float32), tf.cast(own - 1, tf.float32)
        rows = tf.clip_by_value((tf.cast(tf.range(start, end), tf.float32) + 0.5) * scale[0] - 0.5, 0, last[0])
        columns = (tf.cast(tf.range(size[1]), tf.float32) + 0.5) * scale[1] - 0.5
        above, below = (tf.gather(fields, tf.cast(x(rows), tf.int32))[..., :3] for x in (tf.floor, tf.math.ceil))
        lower = (rows % 1)[:, None, None]
        between = (tf.cast(above, tf.float32) * (1 - lower) + tf.cast(below, tf.float32) * lower) / _UNITS[:3]
        logit, down, across = tf.unstack(tf.image.resize(between, (end - start, size[1])), 3, axis=-1)
        row = tf.cast(tf.round(tf.clip_by_value(rows[:, None] + down, 0, last[0])), tf.int32)
        column = tf.cast(tf.round(tf.clip_by_value(columns + across, 0, last[1])), tf.int32)
        return tf.where(logit > 0, tf.gather(tf.reshape(numbers, [-1]), row * own[1] + column), -1)

    return tf.cond(tf.reduce_all(own == size), lambda: numbers[start:end], resized)
