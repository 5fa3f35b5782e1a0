"""Where its colours are all its own, an object's outline gives its box, however it turns or bends."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.models.tracking.pursuit import _colours, _view
from objectwise.models.tracking.pursuit._state import State

_CELLS = _view.SIDE // 2
_TAIL = 0.02  # The share of an outline that may lie beyond each side of its box.
_GROWTHS = 6
_MOST_STRAYS, _PLAIN_FROM = 0.15, 0.65  # Less strict, it does real video more harm than good.
_MOST_GROWTH = 0.7  # The logarithm of a change of area.


class Outline(NamedTuple):
    middle: tf.Tensor  # [N,2], in the view.
    sides: tf.Tensor  # [N,2], in the object's sizes.
    area: tf.Tensor  # As a share of the object's box.
    strays: tf.Tensor  # The same, of what has its colours but is not joined to it, or reaches the view's edge.


def outline(foreground: tf.Tensor, shown: tf.Tensor, offset: tf.Tensor) -> Outline:
    """Takes the cells of the object's colours that are joined to the box at `offset`."""
    sure = tf.clip_by_value(4 * foreground - 2, 0.0, 1.0) * shown
    mask = sure * _view.outer(_colours.covered(offset, 0.8))
    for _ in range(_GROWTHS):
        mask = tf.minimum(tf.nn.max_pool2d(mask[..., None], 5, 1, "SAME")[..., 0], sure)
    profiles = tf.stack([tf.reduce_sum(mask, axis=1), tf.reduce_sum(mask, axis=2)], axis=1)
    total = tf.reduce_sum(profiles, axis=-1, keepdims=True) + 1e-6
    before = tf.cumsum(profiles, axis=-1, exclusive=True)
    start, end = (
        (tf.reduce_sum(tf.clip_by_value((share * total - before) / (profiles + 1e-9), 0, 1), -1) / _CELLS - 0.5)
        * _view.EXTENT
        for share in (_TAIL, 1 - _TAIL)
    )
    cells_of_a_box = (_CELLS / _view.EXTENT) ** 2
    strays = tf.reduce_sum(sure - mask * _view.outer(_colours.covered(tf.zeros(2), 2.5)), axis=(1, 2))
    return Outline(
        (start + end) / 2, tf.maximum(end - start, 0.05), total[:, 0, 0] / cells_of_a_box, strays / cells_of_a_box
    )


def plainness(outline: Outline) -> tf.Tensor:
    return tf.clip_by_value(1 - outline.strays / (outline.area + 1e-3) / _MOST_STRAYS, 0.0, 1.0) * tf.cast(
        outline.area > 0.12, tf.float32
    )


def trust(state: State, outline: Outline) -> tf.Tensor:
    """From 0 to 1: how far an outline can be believed. It must be as large as usual, and clear of the frame's edge."""
    growth = tf.abs(tf.math.log(outline.area * tf.reduce_prod(state.size, axis=-1) / state.outline_area + 1e-6))
    as_usual = tf.clip_by_value((_MOST_GROWTH - growth) / 0.2, 0.0, 1.0) * (1 - state.unsettled)
    return as_usual * tf.clip_by_value((state.plainness - _PLAIN_FROM) / 0.25, 0.0, 1.0) * tf.sqrt(plainness(outline))
