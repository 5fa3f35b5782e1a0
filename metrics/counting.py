"""Scores of objects that a model found by itself. Boxes are [K,4] for one frame, and 0 where there is no object."""

import numpy as np
from scipy import optimize

from objectwise.metrics.boxes import box_iou

_LEAST_IOU = 0.2  # At which a found box stands for a true one.


def matches(truth: np.ndarray, found: np.ndarray) -> list[tuple[int, int, float]]:
    """Pairs true and found boxes for the largest total IoU. Returns both indices and the IoU of each pair."""
    rows, columns = np.flatnonzero(truth[:, 2] > 0), np.flatnonzero(found[:, 2] > 0)
    if not len(rows) or not len(columns):
        return []
    ious = np.asarray(box_iou(truth[rows, None], found[columns]))
    pairs = zip(*optimize.linear_sum_assignment(ious, maximize=True), strict=True)
    return [(int(rows[a]), int(columns[b]), float(ious[a, b])) for a, b in pairs]


def identity_switches(truth: np.ndarray, found: np.ndarray, identities: np.ndarray) -> int:
    """Counts how often a true object's match has another identity [T,K] than its last. Boxes are [T,K,4].

    Reference: Bernardin and Stiefelhagen, "Evaluating Multiple Object Tracking Performance", 2008.
    """
    last, switches = dict[int, int](), 0
    for true_now, found_now, named in zip(truth, found, identities, strict=True):
        for true_index, index, iou in matches(true_now, found_now):
            if iou >= _LEAST_IOU:
                switches += last.get(true_index, named[index]) != named[index]
                last[true_index] = named[index]
    return int(switches)
