"""Scores of how many of a picture's objects were found, each by itself: the match score, AP and the count's error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objectwise.data.example import BACKGROUND, IGNORED
from objectwise.metrics.overlaps import Overlaps

THRESHOLDS = np.arange(50, 95, 5) / 100
_RECALLS = np.linspace(0, 1, 101)


class Matches(NamedTuple):
    """How one picture's found objects fit its true ones.

    Attributes:
        match: TP / (TP + FP + FN) at an IoU above each of `THRESHOLDS`. It is 1 if there is nothing, and none is found.
        true_count, found_count: the objects, but for the unmatched ones that lie mostly on ignored pixels.
        scores, hits: for AP, each found object's score, and whether it has a true object of its own.
    """

    match: np.ndarray
    true_count: int
    found_count: int
    scores: np.ndarray
    hits: np.ndarray


def match_objects(table: Overlaps, identities: np.ndarray, scores: np.ndarray) -> Matches:
    """Takes the found groups that are objects, and the score of each. Other groups are background."""
    size = max(table.found.max(), identities.max(initial=0)) + 1
    is_object = np.zeros(size, bool)
    is_object[identities] = True
    areas = np.bincount(table.found, table.pixels, size)[identities]
    ignored = np.bincount(table.found, table.pixels * (table.true == IGNORED), size)[identities]
    true_count = len(np.unique(table.true[table.true > BACKGROUND]))

    known, best = table.scored(), np.zeros(size)
    np.maximum.at(best, known.found, known.iou() * (known.true > BACKGROUND))
    matched = best[identities] > THRESHOLDS[:, None]  # Above a half, no object can have two partners.
    correct, counted = matched.sum(axis=1), (matched | (2 * ignored <= areas)).sum(axis=1)
    union = true_count + counted - correct
    match = np.where(union, correct / np.maximum(union, 1), 1)

    # As in pycocotools, AP takes an IoU of exactly a half too, and ignored pixels are a crowd: part of the found mask.
    close = table.where((table.iou() >= 0.5) & (table.true > BACKGROUND) & is_object[table.found])
    hits = np.isin(identities, _best_for_each(close, identities, scores, size))
    kept = hits | (2 * ignored < areas)
    return Matches(match, true_count, int(counted[0]), scores[kept], hits[kept])


def _best_for_each(close: Overlaps, identities: np.ndarray, scores: np.ndarray, size: int) -> np.ndarray:
    """Returns the found object that takes each true one. Two compete only if each is exactly half of it."""
    ranks = np.zeros(size, int)
    ranks[identities[np.argsort(-scores, kind="stable")]] = np.arange(len(identities))
    order = np.argsort(ranks[close.found])
    return close.found[order][np.unique(close.true[order], return_index=True)[1]]


def average_precision(pictures: Sequence[Matches]) -> float:
    """COCO's AP of masks at an IoU of 0.5, with all classes as one and no limit to a picture's objects."""
    scores, hits = np.concatenate([x.scores for x in pictures]), np.concatenate([x.hits for x in pictures])
    correct = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision, recall = correct / np.arange(1, len(correct) + 1), correct / sum(x.true_count for x in pictures)
    best_from_here = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    return float(best_from_here[np.searchsorted(recall, _RECALLS)].mean())


def summary(pictures: Sequence[Matches]) -> dict[str, float]:
    """Returns what `evaluate` prints. `ap50` is pooled, and needs a true object. The rest are means over pictures."""
    match = np.mean([x.match for x in pictures], axis=0)
    scores = {"match": float(match[0]), "match_50_90": float(match.mean())}
    if any(x.true_count for x in pictures):
        scores["ap50"] = average_precision(pictures)
    return scores | {"count_error": float(np.mean([abs(x.found_count - x.true_count) for x in pictures]))}
