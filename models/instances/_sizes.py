"""Finds the size of a picture's objects by looking at it in halvings, and settles which view has each object."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from objectwise.models.instances._views import View

BEST_DIAMETER = 24
_EASY_DIAMETERS = (15, 45)  # A view's objects speak for it if they are this wide, and less so by octaves outside.
_OCTAVES = 0.5
_DOUBTFUL = 0.7  # An object's score speaks for its view by how far it is above this.
_TINY_DIAMETER = 12  # Below it, the picture is looked at twice as large too.
_MOST_ENLARGED, _MOST_PIXELS_ENLARGED = 4, 36e6
_SMALLEST_SIDE = 32
_SURE = 0.89  # The score that an object needs, if it is not of the best view.
_HEAD_START = 0.1  # Of the best view's objects, where those of two views overlap.
_COLONY = 2.0  # An object is only a colony if the finer ones in it are this far above `_DOUBTFUL`, all told.
_USUAL_DOUBT = 0.15  # 1 less the score of a picture's objects. Where it is smaller, an object needs a higher score.


class Views(NamedTuple):
    """From the coarsest to the finest. All their objects are in one row, in which 0 stands for none."""

    fields: tf.TensorArray
    numbers: tf.TensorArray
    firsts: tf.Tensor  # [V], where each view's objects begin.
    origins: tf.Tensor  # [1+N], each object's view.
    scores: tf.Tensor  # [1+N]
    evidence: tf.Tensor  # [V]
    doubts: tf.Tensor  # [V], 1 less the mean score of the objects that give that evidence.


def look(view_at: Callable[[tf.Tensor], View], size: tf.Tensor, diameter: float) -> Views:
    """Returns a picture's views, or only that which suits a `diameter` above 0."""
    size = tf.cast(size, tf.float32)
    largest = tf.clip_by_value(tf.sqrt(_MOST_PIXELS_ENLARGED / tf.reduce_prod(size)), 1, _MOST_ENLARGED)
    coarsest = 0.5 ** tf.floor(tf.maximum(_log2(tf.reduce_max(size) / _SMALLEST_SIDE), 0))

    def add(scale: tf.Tensor, views: Views) -> tuple[tf.Tensor, Views]:
        view, index = view_at(scale), tf.size(views.firsts)
        diameters = 2 * tf.sqrt(view.areas / math.pi)
        away = _log2(diameters / tf.clip_by_value(diameters, *_EASY_DIAMETERS)) / _OCTAVES
        sure = tf.maximum(view.scores - _DOUBTFUL, 0)
        # By area, a blurred colony would outweigh its cells. By number, specks would outweigh what they lie on.
        weights = sure * tf.exp(-(away**2) / 2) * diameters / scale
        evidence = tf.reduce_sum(weights)
        doubt = tf.where(evidence > 0, tf.reduce_sum(weights * (1 - view.scores)) / evidence, _USUAL_DOUBT)
        usual = tf.exp(tf.math.divide_no_nan(tf.reduce_sum(sure * tf.math.log(diameters)), tf.reduce_sum(sure)))
        is_best = (evidence > 0) & (evidence >= tf.reduce_max(views.evidence))
        enlarge = (scale == 1) & is_best & (usual < _TINY_DIAMETER) & (largest >= 2)
        views = Views(
            views.fields.write(index, view.fields),
            views.numbers.write(index, view.numbers),
            tf.concat([views.firsts, [tf.size(views.scores)]], axis=0),
            tf.concat([views.origins, tf.fill(tf.shape(view.scores), index)], axis=0),
            tf.concat([views.scores, view.scores], axis=0),
            tf.concat([views.evidence, [evidence]], axis=0),
            tf.concat([views.doubts, [doubt]], axis=0),
        )
        return tf.where(((scale < 1) | enlarge) & (diameter == 0), 2 * scale, 0), views

    def maps(dtype: tf.DType, *shape: int | None) -> tf.TensorArray:
        return tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=shape)

    lists = (tf.zeros(0, tf.int32), tf.constant([-1]), tf.zeros(1), tf.zeros(0), tf.zeros(0))
    none = Views(maps(tf.int8, None, None, 4), maps(tf.int32, None, None), *lists)
    first = tf.minimum(BEST_DIAMETER / diameter, largest) if diameter else coarsest
    free = (tf.TensorShape([]), Views(*[tf.TensorShape(None)] * 2, *[tf.TensorShape([None])] * 5))
    return tf.while_loop(lambda scale, _: scale > 0, add, (first, none), free, parallel_iterations=1)[1]


def chosen(views: Views, threshold: float) -> tf.Tensor:
    """Returns which objects are kept, [1+N]: the best view's, and those that another is sure of and sees better."""
    count = tf.size(views.scores)
    best = tf.argmax(views.evidence, output_type=tf.int32)
    of_best, needed = views.origins == best, threshold ** tf.sqrt(tf.maximum(views.doubts[best], 0.01) / _USUAL_DOUBT)
    offered = tf.cast(views.scores > tf.where(of_best, needed, tf.maximum(needed, _SURE)), tf.float32)
    claim = (views.scores + tf.where(of_best, _HEAD_START, 0)) * offered

    def total(values: tf.Tensor, objects: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, objects, count)

    def settle(index: tf.Tensor, kept: tf.Tensor, coarser: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """`coarser` has the objects that were kept before the last view, at the size of the one before that."""
        last = views.numbers.read(index - 1) + views.firsts[index - 1]
        coarser = _at_size_of(last, coarser)
        coarser = tf.where(tf.gather(kept, coarser) > 0, coarser, last)
        finer = _at_size_of(coarser, views.numbers.read(index)) + views.firsts[index]
        ones = tf.ones_like(finer, tf.float32)
        # Finer objects must cover most of a coarse one to replace it. Fewer are only marks on it.
        covered = tf.maximum(total(tf.gather(offered, finer), coarser), 0.7 * total(ones, coarser))
        kept *= tf.cast(claim * covered >= total(tf.gather(claim, finer), coarser), tf.float32)
        sure = tf.math.divide_no_nan(offered * tf.maximum(views.scores - _DOUBTFUL, 0), total(ones, finer))
        kept *= tf.cast(total(tf.gather(sure, finer), coarser) < _COLONY, tf.float32)
        is_free = total(tf.gather(kept, coarser), finer) <= 0.25 * total(ones, finer)
        return index + 1, tf.where((views.origins == index) & is_free, offered, kept), coarser

    start = (tf.constant(1), tf.where(views.origins == 0, offered, 0), tf.zeros((1, 1), tf.int32))
    free = (tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None, None]))
    return tf.while_loop(lambda index, *_: index < tf.size(views.firsts), settle, start, free)[1] > 0


def _at_size_of(other: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    return tf.image.resize(numbers[..., None], tf.shape(other), "nearest")[..., 0]


def _log2(values: tf.Tensor) -> tf.Tensor:
    return tf.math.log(values) / math.log(2)
