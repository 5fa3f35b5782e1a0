"""Scores whole videos, one frame at a time."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, Example
from objectwise.runner.tasks.segmentation.photos import _first_mask
from objectwise.runner.tasks.segmentation.photos._inference import (
    VideoPhotoModel,
    count_groups,
    follow,
    objects_in,
)


class ClipOverlaps:
    """Sums the IoU of every true object with every identity, over a clip's labelled frames."""

    def __init__(self) -> None:
        self.frames, self._sums, self._seen = 0, np.zeros((IGNORED, IGNORED)), set[int]()
        self._used = np.zeros(IGNORED, bool)

    def add(self, label: np.ndarray, segmentation: np.ndarray) -> None:
        cells = label.astype(np.int32) * IGNORED + segmentation
        table = np.bincount(cells[label != IGNORED], minlength=IGNORED**2).reshape(IGNORED, IGNORED)
        union = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
        self._sums += np.where(union > 0, table / np.maximum(union, 1), 1)  # As in DAVIS, rightly absent scores 1.
        self._seen.update(objects_in(label).tolist())
        self._used |= table.any(axis=0)
        self.frames += 1

    def of_same_values(self, objects: np.ndarray) -> list[float]:
        """Returns DAVIS's J for each object: its mean IoU with the identity of the same value."""
        return (self._sums[objects, objects] / self.frames).tolist() if self.frames else []

    def of_best_identities(self) -> list[float]:
        """Returns for each object its mean IoU with the one identity that fits it best over the whole clip."""
        return [float(self._sums[value, self._used].max()) / self.frames for value in sorted(self._seen)]


def score_clips(
    model: VideoPhotoModel, clips: Iterable[tuple[str, Iterable[Example]]], prompted: bool
) -> dict[str, Any]:
    """Returns what `evaluate` prints for named clips.

    If `prompted`, the first label is given. As in DAVIS, neither it nor the last frame is then scored.
    """
    by_object, groups, labelled = list[float](), list[int](), list[bool]()
    for name, clip in clips:
        frames, overlaps, mask = iter(clip), ClipOverlaps(), None
        first = next(frames)
        if prompted:
            if "label" not in first:
                raise UserError(f"{name}: its first frame has no label to follow. Put label PNGs in masks/.")
            mask = first["label"]
            _first_mask.check(model, mask.shape, len(objects_in(mask)), first["image"], f"The first label of {name}")
        examples, fed = itertools.tee(itertools.chain([first], frames))
        pairs = zip(examples, follow(model, (example["image"] for example in fed), mask), strict=True)
        inner = (pair for pair, _ in itertools.pairwise(itertools.islice(pairs, 1, None)))
        for example, result in inner if prompted else pairs:
            groups.append(count_groups(result))
            if "label" in example:
                overlaps.add(example["label"], result.segmentation)
        by_object += overlaps.of_best_identities() if mask is None else overlaps.of_same_values(objects_in(mask))
        labelled.append(overlaps.frames > 0)
    if not by_object:
        raise UserError("--data: no labelled objects to score. Put a label PNG for each frame in masks/.")
    scores = {"j" if prompted else "identity_iou": float(np.mean(by_object)), "groups": float(np.mean(groups))}
    return scores | {"examples": len(labelled), "labelled_examples": sum(labelled)}
