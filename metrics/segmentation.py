"""Scores that compare two groupings of the same pixels. The package's docstring has their arguments."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy import optimize, special

from objectwise.data.example import BACKGROUND, IGNORED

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
    score = functools.partial(_ami, combine=_NORMALIZATIONS[normalization])
    return _per_table(score, _contingency(labels, predicted, foreground))


def matched_iou(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool = True) -> tf.Tensor:
    """mIoU: the mean IoU of the true segments, matched one to one with slots by the Hungarian method.

    With `foreground`, the background is not among the segments, but slots still lose by covering it.
    """
    return _per_table(functools.partial(_miou, foreground=foreground), _contingency(labels, predicted, False))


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
    return (labels != IGNORED) & (labels != BACKGROUND) if foreground else labels != IGNORED


def _flatten(groups: tf.Tensor) -> tf.Tensor:
    groups = tf.cast(groups, tf.int32)
    return tf.reshape(groups, (tf.shape(groups)[0], tf.reduce_prod(tf.shape(groups)[1:])))


def _contingency(labels: tf.Tensor, predicted: tf.Tensor, foreground: bool) -> tf.Tensor:
    """Counts the pixels of each label in each slot: [B,labels,slots]."""
    labels, predicted = _flatten(labels), _flatten(predicted)
    if not labels.shape.is_compatible_with(predicted.shape):
        raise ValueError(f"labels {labels.shape} and predicted {predicted.shape} must have the same [batch, pixels].")
    counted, size = scored_pixels(labels, foreground), IGNORED + 1  # XLA needs a size that is known in advance.
    if tf.executing_eagerly():
        both = tf.concat([labels, predicted], axis=1).numpy()
        if both.min(initial=0) < 0 or both.max(initial=0) > IGNORED:
            raise ValueError(f"labels and predicted must be from 0 to {IGNORED}.")
        size = 1 + int(max(np.max(labels * tf.cast(counted, tf.int32), initial=0), np.max(predicted, initial=0)))
    batch_size = tf.shape(labels)[0]
    cells = tf.where(counted, (tf.range(batch_size)[:, None] * size + labels) * size + predicted, -1)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(cells), cells, batch_size * size * size)
    return tf.reshape(tf.cast(counts, tf.float64), (-1, size, size))


def _per_table(score: Callable[[np.ndarray], float], tables: tf.Tensor) -> tf.Tensor:
    scores = tf.numpy_function(lambda batch: np.array([score(table) for table in batch], float), [tables], tf.float64)
    return tf.ensure_shape(scores, tables.shape[:1])


def _ami(table: np.ndarray, combine: Callable[[float, float], float]) -> float:
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if np.count_nonzero(table) == table.shape[0] == table.shape[1]:
        return 1.0
    total, rows, columns = table.sum(), table.sum(axis=1), table.sum(axis=0)
    row_entropy, column_entropy, joint_entropy = (special.entr(x / total).sum() for x in (rows, columns, table))
    expected = sum(_expected_information(row, columns[:, None], total) for row in rows)
    return (row_entropy + column_entropy - joint_entropy - expected) / (combine(row_entropy, column_entropy) - expected)


def _expected_information(row: float, columns: np.ndarray, total: float) -> float:
    """One label's part of the mutual information that chance gives, when overlaps are hypergeometric."""

    def log_choose(n: np.ndarray | float, k: np.ndarray | float) -> np.ndarray:
        return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)

    # By Hoeffding's bound, overlaps further than this from their mean have a probability below exp(-50).
    reach = np.ceil(5 * np.sqrt(row)) + 1
    overlap = np.floor(row * columns / total) + np.arange(-reach, reach + 1)
    possible = (overlap >= np.maximum(1, row + columns - total)) & (overlap <= np.minimum(row, columns))
    overlap, column = overlap[possible], np.broadcast_to(columns, possible.shape)[possible]
    log_chance = log_choose(column, overlap) + log_choose(total - column, row - overlap) - log_choose(total, row)
    return float(np.sum(np.exp(log_chance) * overlap / total * np.log(total * overlap / (row * column))))


def _miou(table: np.ndarray, foreground: bool) -> float:
    slot_areas = table.sum(axis=0)
    table = table[1:] if foreground else table
    table = table[table.any(axis=1)]
    if not len(table):
        return 1.0
    iou = table / (table.sum(axis=1, keepdims=True) + slot_areas - table)
    return float(iou[optimize.linear_sum_assignment(iou, maximize=True)].sum() / len(table))
