"""The pixels that true and found groups share, as a sparse table, and the scores of a grouping that follow from it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, sparse, special

from objectwise.data import labels
from objectwise.data.example import BACKGROUND, IGNORED

_MOST_DENSE_CELLS = 1_000_000
_SIZE_PAIRS_AT_ONCE = 4096


class Overlaps(NamedTuple):
    """One entry for each pair of a true and a found group that share pixels. Any number of groups will do."""

    true: np.ndarray
    found: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(cls, label: np.ndarray, segmentation: np.ndarray) -> Self:
        """Takes an example's label, and groups from 0 of the same shape. Ignored pixels have entries too."""
        if label.shape != segmentation.shape:
            raise ValueError(f"The label {label.shape} and the segmentation {segmentation.shape} differ in shape.")
        true, found, lengths = labels.runs(labels.widened(label), segmentation)
        pairs, places = np.unique((true.astype(np.int64) << 32) + found.astype(np.int64), return_inverse=True)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(places, lengths))

    @classmethod
    def of_table(cls, table: np.ndarray) -> Self:
        true, found = np.nonzero(table)
        return cls(true, found, table[true, found])

    def where(self, kept: np.ndarray) -> Self:
        return type(self)(*(column[kept] for column in self))

    def scored(self, foreground: bool = False) -> Self:
        """Leaves out the ignored pixels and, with `foreground`, the true background."""
        return self.where(self.true > BACKGROUND if foreground else self.true != IGNORED)

    def iou(self) -> np.ndarray:
        """Returns each entry's IoU, of the groups as far as they are in this table."""
        true_areas, found_areas = (np.bincount(at, self.pixels)[at] for at in map(_ranks, (self.true, self.found)))
        return self.pixels / (true_areas + found_areas - self.pixels)

    def areas(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pixels of each true group, and of each found one."""
        return np.bincount(_ranks(self.true), self.pixels), np.bincount(_ranks(self.found), self.pixels)


def _ranks(groups: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.unique(groups), groups)


def adjusted_rand_index(table: Overlaps) -> float:
    in_both, in_true, in_found = (float(x @ (x - 1)) for x in (table.pixels, *table.areas()))
    if in_both == in_true == in_found:
        return 1.0
    total = float(table.pixels.sum())
    expected = in_true * in_found / (total * (total - 1))
    return (in_both - expected) / ((in_true + in_found) / 2 - expected)


def adjusted_mutual_information(table: Overlaps, combine: Callable[[float, float], float] = max) -> float:
    rows, columns = table.areas()
    if len(table.pixels) == len(rows) == len(columns):
        return 1.0
    total = table.pixels.sum()
    of_rows, of_columns, joint = (special.entr(x / total).sum() for x in (rows, columns, table.pixels))
    expected = sum(_expected_information(*pairs, total) for pairs in _pairs_of_sizes(rows, columns))
    return float((of_rows + of_columns - joint - expected) / (combine(of_rows, of_columns) - expected))


def _pairs_of_sizes(rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields, some at a time, each pair of a row's and a column's size once, with how often it occurs."""
    (rows, row_counts), (columns, column_counts) = (np.unique(x, return_counts=True) for x in (rows, columns))
    count = len(rows) * len(columns)
    for start in range(0, count, _SIZE_PAIRS_AT_ONCE):
        row, column = np.divmod(np.arange(start, min(start + _SIZE_PAIRS_AT_ONCE, count)), len(columns))
        yield rows[row], columns[column], row_counts[row] * column_counts[column]


def _expected_information(row: np.ndarray, column: np.ndarray, repeats: np.ndarray, total: float) -> float:
    """These pairs' part of the mutual information that chance gives, when overlaps are hypergeometric."""

    def log_factorials(*numbers: np.ndarray | float) -> np.ndarray:
        return np.asarray(sum(special.gammaln(number + 1) for number in numbers))

    # By Bernstein's bound, overlaps further than this from their mean have a probability below exp(-50).
    mean = row * column / total
    reach = 17 + np.sqrt(17**2 + 100 * mean)
    least = np.maximum(np.maximum(1, row + column - total), np.floor(mean - reach))
    lengths = (np.minimum(np.minimum(row, column), np.ceil(mean + reach)) - least + 1).astype(int)
    pair = np.repeat(np.arange(len(row)), lengths)
    overlap = (least - np.cumsum(lengths) + lengths)[pair] + np.arange(len(pair))
    log_margins = log_factorials(row, column, total - row, total - column) - log_factorials(total)
    row, column = row[pair], column[pair]
    log_cells = log_factorials(overlap, row - overlap, column - overlap, total - row - column + overlap)
    information = overlap / total * np.log(overlap / mean[pair])
    return float(np.sum(repeats[pair] * np.exp(log_margins[pair] - log_cells) * information))


def matched_iou(table: Overlaps, foreground: bool = True) -> float:
    kept = table.true > BACKGROUND if foreground else np.ones(len(table.true), bool)
    if not kept.any():
        return 1.0
    iou, rows, columns = table.iou()[kept], _ranks(table.true[kept]), _ranks(table.found[kept])
    height, width = rows.max() + 1, columns.max() + 1
    if height * width <= _MOST_DENSE_CELLS:
        dense = np.zeros((height, width))
        dense[rows, columns] = iou
        return float(dense[optimize.linear_sum_assignment(dense, maximize=True)].sum() / height)
    # This solver matches every row and takes 0 for no edge, so each row has a spare column, and each edge 1 more.
    edges = sparse.hstack([sparse.csr_array((1 + iou, (rows, columns))), sparse.eye_array(height)], format="csr")
    return float(edges[sparse.csgraph.min_weight_full_bipartite_matching(edges, maximize=True)].mean() - 1)


def mean_best_overlap(table: Overlaps) -> float:
    kept = table.true > BACKGROUND
    rows = _ranks(table.true[kept])
    best = np.zeros(rows.max() + 1)
    np.maximum.at(best, rows, table.iou()[kept])
    return float(best.mean())
