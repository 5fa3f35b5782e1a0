"""Scores that compare two groupings of the same pixels. The package's docstring has their arguments."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from objectwise.data.example import BACKGROUND, IGNORED_BYTE
from objectwise.metrics import overlaps
from objectwise.metrics.overlaps import Overlaps

_NORMALIZATIONS: dict[str, Callable[[float, float], float]] = {"max": max, "arithmetic": lambda a, b: (a + b) / 2}


def adjusted_rand_index(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool = False) -> tf.Tensor:
    """ARI (Hubert and Arabie, 1985). With `foreground`, the true background's pixels do not count.

    >>> adjusted_rand_index([[0, 1, 1, 2, 2]], [[7, 7, 7, 3, 3]], foreground=True).numpy().tolist()
    [1.0]
    """
    table = _contingency(labels, predicted, foreground)

    def pairs(counts: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(counts * (counts - 1), axis=list(range(1, counts.shape.rank)))

    in_label, in_slot = pairs(tf.reduce_sum(table, 2)), pairs(tf.reduce_sum(table, 1))
    expected = tf.math.divide_no_nan(in_label * in_slot, pairs(tf.reduce_sum(table, (1, 2))[:, None]))
    same = (pairs(table) == in_label) & (in_label == in_slot)
    index = tf.math.divide_no_nan(pairs(table) - expected, (in_label + in_slot) / 2 - expected)
    return tf.where(same, tf.ones_like(index), index)


def adjusted_mutual_information(
    labels: tf.Tensor, predicted: tf.Tensor, foreground: bool = True, normalization: str = "max"
) -> tf.Tensor:
    """AMI (Vinh, Epps and Bailey, 2010). The defaults are those of the RC, N-EM and Tagger papers.

    `normalization` is "max" or "arithmetic": how the two entropies are combined.
    """
    check_normalization(normalization)
    score = functools.partial(overlaps.adjusted_mutual_information, combine=_NORMALIZATIONS[normalization])
    return _per_table(score, _contingency(labels, predicted, foreground))


def matched_iou(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool = True) -> tf.Tensor:
    """mIoU: the mean IoU of the true segments, matched one to one with slots by the Hungarian method.

    With `foreground`, the background is not among the segments, but slots still lose by covering it.
    """
    score = functools.partial(overlaps.matched_iou, foreground=foreground)
    return _per_table(score, _contingency(labels, predicted, False))


def mean_best_overlap(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool = True) -> tf.Tensor:
    """mBO (Pont-Tuset et al., 2017): the mean, over the true segments, of the best IoU with any slot.

    Several segments may choose one slot, and more slots tend to raise it. `foreground` is as in `matched_iou`.

    >>> mean_best_overlap([[0, 0, 1, 2]], [[0, 0, 1, 1]]).numpy().tolist()
    [0.5]
    """
    table = _contingency(labels, predicted, False)
    areas = tf.reduce_sum(table, axis=2, keepdims=True)
    best = tf.reduce_max(tf.math.divide_no_nan(table, areas + tf.reduce_sum(table, axis=1, keepdims=True) - table), 2)
    first = int(foreground)
    segments = tf.math.count_nonzero(areas[:, first:], axis=(1, 2), dtype=tf.float64)
    return tf.where(segments > 0, tf.math.divide_no_nan(tf.reduce_sum(best[:, first:], axis=1), segments), 1)


def check_normalization(normalization: str) -> None:
    if normalization not in _NORMALIZATIONS:
        raise ValueError(f"normalization must be max or arithmetic, not {normalization!r}.")


def scored_pixels(labels: tf.Tensor, foreground: bool) -> tf.Tensor:
    """Returns which pixels count: booleans [B,N]."""
    labels = _flatten(labels)
    return (labels != IGNORED_BYTE) & (labels != BACKGROUND) if foreground else labels != IGNORED_BYTE


def _flatten(groups: tf.Tensor) -> tf.Tensor:
    groups = tf.cast(groups, tf.int32)
    return tf.reshape(groups, (tf.shape(groups)[0], tf.reduce_prod(tf.shape(groups)[1:])))


def _contingency(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool) -> tf.Tensor:
    """Counts the pixels of each label in each slot: [B,labels,slots]."""
    labels, predicted = _flatten(labels), _flatten(predicted)
    if not labels.shape.is_compatible_with(predicted.shape):
        raise ValueError(f"labels {labels.shape} and predicted {predicted.shape} must have the same [batch, pixels].")
    counted, size = scored_pixels(labels, foreground), IGNORED_BYTE + 1  # XLA needs a size that is known in advance.
    if tf.executing_eagerly():
        both = tf.concat([labels, predicted], axis=1).numpy()
        if both.min(initial=0) < 0 or both.max(initial=0) > IGNORED_BYTE:
            raise ValueError(f"labels and predicted must be from 0 to {IGNORED_BYTE}.")
        size = 1 + int(max(np.max(labels * tf.cast(counted, tf.int32), initial=0), np.max(predicted, initial=0)))
    batch_size = tf.shape(labels)[0]
    cells = tf.where(counted, (tf.range(batch_size)[:, None] * size + labels) * size + predicted, -1)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(cells), cells, batch_size * size * size)
    return tf.reshape(tf.cast(counts, tf.float64), (-1, size, size))


def _per_table(score: Callable[[Overlaps], float], tables: tf.Tensor) -> tf.Tensor:
    def score_each(batch: np.ndarray) -> np.ndarray:
        return np.array([score(Overlaps.of_table(table)) for table in batch], float)

    return tf.ensure_shape(tf.numpy_function(score_each, [tables], tf.float64), tables.shape[:1])
