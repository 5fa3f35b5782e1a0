"""Scores any tracker on clips with boxes: as they are, with blackouts, and ahead of what it has seen."""

import collections
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from objectwise.data.example import Example
from objectwise.metrics import box_iou

# From a clip's frames and its true boxes [T,K,4], of which a real tracker reads the first alone, to boxes [T,K,4].
Tracker = Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]
_SHOWN, _AHEAD = 2, 3


def is_blacked_out(index: int) -> bool:
    return index % 10 >= 6


def score(tracker: Tracker, clips: Iterable[Example], lookahead: int = 0) -> dict[str, float]:
    """Averages the IoU over every frame after the first in which an object has a true box.

    With a `lookahead`, the tracker's boxes are compared with those so many frames on, and there are no other scores.
    """
    found: dict[str, list[float]] = collections.defaultdict(list)
    count = 0

    def add(key: str, boxes: np.ndarray, truth: np.ndarray) -> None:
        found[key].extend(np.asarray(box_iou(boxes, truth))[truth[..., 2] > 0])

    for clip in clips:
        frames, truth = list(clip["frames"]), clip["boxes"] * (clip["boxes"][:1, :, 2:3] > 0)
        count, black, boxes = count + 1, np.zeros_like(frames[0]), tracker(frames, truth)
        add("iou", boxes[1 : len(boxes) - lookahead], truth[1 + lookahead :])
        if not lookahead:
            dark = [black if is_blacked_out(index) else frame for index, frame in enumerate(frames)]
            add("blackout_iou", tracker(dark, truth)[1:], truth[1:])
            boxes = tracker([*frames[:_SHOWN], *[black] * _AHEAD][: len(frames)], truth[: _SHOWN + _AHEAD])
            for index in range(_SHOWN, len(boxes)):
                add(f"iou_{index - _SHOWN + 1}_ahead", boxes[index], truth[index])
    return {key: float(np.mean(values)) for key, values in found.items() if values} | {"examples": count}
