"""Scores tracks through whole videos, which are never restarted from the truth."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import optimize

from objectwise.data.readers.annotations import SetAside, Sighting
from objectwise.metrics import box_iou
from objectwise.metrics.tracks import TrackFrame, track_scores
from objectwise.runner.reporting.tracks_output import Tracked

_ON_TARGET, _LOST = 0.5, 0.05  # IoUs. The first is also MOTChallenge's threshold for a match.
_SUCCESS_THRESHOLDS = np.linspace(0, 1, 21)  # OTB's.


class VideoScores:
    """Call `add` for each video, then `result`. `docs/tracking.md` defines the scores."""

    def __init__(self) -> None:
        self._ious: list[np.ndarray] = []  # For each video, of each true box but an identity's first.
        self._matches: list[list[TrackFrame]] = []
        self._confident: dict[str, list[bool]] = collections.defaultdict(list)

    def add(self, tracked: Iterable[Tracked], truth: Sequence[Sighting], set_aside: Iterable[SetAside] = ()) -> None:
        """`tracked` has every frame up to the last of `truth`."""
        by_frame: dict[int, dict[int, Sequence[float]]] = collections.defaultdict(dict)
        for one in truth:
            by_frame[one.frame][one.identity] = one.box
        aside_by_frame = collections.defaultdict(list)
        for unscored in set_aside:
            aside_by_frame[unscored.frame].append(unscored)
        matches, ious, begun = list[TrackFrame](), list[float](), set[int]()
        for index, now in zip(range(max(by_frame, default=-1) + 1), tracked, strict=False):
            true = by_frame[index]
            overlaps = np.asarray(box_iou(np.reshape(list(true.values()), (-1, 1, 4)), now.boxes[None]))
            counted = ~_on_distractors(now.boxes, overlaps, aside_by_frame[index])
            matches.append(
                TrackFrame(list(true), np.array(now.identities, int)[counted].tolist(), overlaps[:, counted])
            )
            own = {
                key: overlaps[row, now.identities.index(key)] for row, key in enumerate(true) if key in now.identities
            }
            ious += [own.get(key, 0.0) for key in true if key in begun]
            for key, presence in zip(now.identities, now.presence, strict=True):
                if key in begun and not _LOST <= (iou := own.get(key, 0.0)) <= _ON_TARGET:
                    self._confident["confident_when_lost" if iou < _LOST else "confident_on_target"].append(
                        presence > 0.5
                    )
            begun |= true.keys()
        self._ious.append(np.array(ious))
        self._matches.append(matches)

    def result(self) -> dict[str, float]:
        values: dict[str, Any] = {
            "iou": [ious.mean() for ious in self._ious],
            "success_auc": [np.mean(ious[:, None] > _SUCCESS_THRESHOLDS) for ious in self._ious],
            **track_scores(self._matches),
            **self._confident,
        }
        return {key: float(np.mean(value)) for key, value in values.items()} | {"examples": len(self._ious)}

    def without_first_boxes(self) -> dict[str, float]:
        """The scores that do not need a track to have its true object's identity."""
        return track_scores(self._matches) | dict.fromkeys(("examples", "labelled_examples"), len(self._matches))


def _on_distractors(boxes: np.ndarray, with_truth: np.ndarray, set_aside: Sequence[SetAside]) -> np.ndarray:
    """Returns which boxes match a distractor, such as a reflection. As in TrackEval, those are not false."""
    excused = np.zeros(len(boxes), bool)
    if set_aside:
        with_others = np.asarray(box_iou(np.reshape([x.box for x in set_aside], (-1, 1, 4)), boxes[None]))
        overlaps = np.concatenate([with_truth, with_others])
        is_distractor = np.array([False] * len(with_truth) + [x.is_distractor for x in set_aside])
        rows, columns = optimize.linear_sum_assignment(np.where(overlaps >= _ON_TARGET, overlaps, 0), maximize=True)
        excused[columns] = is_distractor[rows] & (overlaps[rows, columns] >= _ON_TARGET)
    return excused
