"""Scores of tracks: MOTA, IDF1 and HOTA, by the rules of TrackEval (Luiten and Hoffhues)."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

_EPSILON = np.finfo(float).eps
_MATCH = 0.5 - _EPSILON  # The IoU of a match, for MOTA and IDF1.
_HOTA_THRESHOLDS = np.arange(0.05, 0.99, 0.05) - _EPSILON


class TrackFrame(NamedTuple):
    """The identities of a frame's true objects [G] and of its found ones [F], and the `iou` of each pair [G,F]."""

    true: Sequence[int]
    found: Sequence[int]
    iou: np.ndarray


def track_scores(videos: Iterable[Sequence[TrackFrame]]) -> dict[str, float]:
    """Returns `mota`, `idf1`, `hota` and `identity_switches`, pooled over some videos.

    Example:
        >>> frames = [TrackFrame([1], [found], np.ones((1, 1))) for found in (7, 7, 7, 8)]
        >>> {key: round(value, 2) for key, value in track_scores([frames]).items()}
        {'mota': 0.75, 'idf1': 0.75, 'hota': 0.79, 'identity_switches': 1}

    References: Bernardin and Stiefelhagen, 2008; Ristani et al., 2016; Luiten et al., "HOTA", 2021.
    """
    true, found, matches, switches, identified = 0, 0, 0, 0, 0.0
    hits, association = np.zeros((2, len(_HOTA_THRESHOLDS)))
    for video in videos:
        frames, lengths = _numbered(video)
        true, found = true + int(lengths[0].sum()), found + int(lengths[1].sum())
        counts = _matches_and_switches(frames)
        matches, switches = matches + counts[0], switches + counts[1]
        together = np.zeros([len(x) for x in lengths])
        for frame in frames:
            together[np.ix_(frame.true, frame.found)] += frame.iou >= 0.5
        identified += together[optimize.linear_sum_assignment(together, maximize=True)].sum()
        hits, association = np.add((hits, association), _hota_sums(frames, *lengths))
    return {
        "mota": (2 * matches - found - switches) / max(true, 1),
        "idf1": float(2 * identified / max(true + found, 1)),
        "hota": float(np.mean(np.sqrt(association / np.maximum(true + found - hits, 1)))),
        "identity_switches": switches,
    }


def _numbered(video: Sequence[TrackFrame]) -> tuple[list[TrackFrame], list[np.ndarray]]:
    """Numbers each side's identities from 0, and returns how many frames each has."""
    sides = [np.unique([x for frame in video for x in frame[side]], return_counts=True) for side in (0, 1)]
    frames = [
        TrackFrame(np.searchsorted(sides[0][0], x.true).tolist(), np.searchsorted(sides[1][0], x.found).tolist(), x.iou)
        for x in video
        if len(x.true) and len(x.found)
    ]
    return frames, [lengths for _, lengths in sides]


def _matches_and_switches(frames: Iterable[TrackFrame]) -> tuple[int, int]:
    """A pair that matched in the last frame is kept while it still can be."""
    matches, switches, latest, before = 0, 0, dict[int, int](), dict[int, int]()
    for frame in frames:
        goes_on = np.array([before.get(x, -1) for x in frame.true])[:, None] == np.array(frame.found)
        gains = np.where(frame.iou >= _MATCH, frame.iou + 1000 * goes_on, 0)
        pairs = zip(*optimize.linear_sum_assignment(gains, maximize=True), strict=True)
        before = {frame.true[row]: frame.found[column] for row, column in pairs if gains[row, column] > 0}
        matches += len(before)
        switches += sum(latest.get(true, found) != found for true, found in before.items())
        latest |= before
    return matches, switches


def _hota_sums(frames: Sequence[TrackFrame], true_lengths: np.ndarray, found_lengths: np.ndarray) -> np.ndarray:
    """Returns for each threshold the number of matches, and the sum over them of their two tracks' overlap in time."""
    lengths = true_lengths[:, None] + found_lengths
    aligned = np.zeros(lengths.shape)
    for true, found, iou in frames:
        aligned[np.ix_(true, found)] += iou / np.maximum(iou.sum(axis=0) + iou.sum(axis=1)[:, None] - iou, _EPSILON)
    aligned /= lengths - aligned
    matched = collections.defaultdict(list)
    for true, found, iou in frames:
        pairs = optimize.linear_sum_assignment(aligned[np.ix_(true, found)] * iou, maximize=True)
        for row, column in zip(*pairs, strict=True):
            matched[true[row], found[column]].append(iou[row, column])
    sums = np.zeros((2, len(_HOTA_THRESHOLDS)))
    for pair, ious in matched.items():
        hits = (np.array(ious)[:, None] >= _HOTA_THRESHOLDS).sum(axis=0)
        sums += hits, hits**2 / (lengths[pair] - hits)
    return sums
