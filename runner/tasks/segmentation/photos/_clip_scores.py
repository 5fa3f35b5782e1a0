"""Scores whole videos, one frame at a time."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, MAX_SLOTS, Example
from objectwise.metrics.overlaps import Overlaps
from objectwise.runner.config import Config
from objectwise.runner.tasks.segmentation.finishing import filtered
from objectwise.runner.tasks.segmentation.photos import _first_mask
from objectwise.runner.tasks.segmentation.photos._inference import VideoPhotoModel, count_groups, follow


class ClipOverlaps:
    """Sums the IoU of every true object with every identity, over a clip's labelled frames.

    As in DAVIS, an object and an identity that are both absent from a frame score 1 there.
    """

    def __init__(self) -> None:
        self.frames, self._sums = 0, dict[int, np.ndarray]()
        self._absences = np.zeros(MAX_SLOTS)  # Of each identity, and so the sums of an object that is not seen yet.

    def add(self, label: np.ndarray, segmentation: np.ndarray) -> None:
        table = Overlaps.of(label, segmentation).scored()
        present, is_absent = set(table.true.tolist()), np.bincount(table.found, minlength=MAX_SLOTS) == 0
        self._sums |= {number: self._absences.copy() for number in present - self._sums.keys()}
        for number in self._sums.keys() - present:
            self._sums[number] += is_absent
        for number, identity, iou in zip(table.true.tolist(), table.found, table.iou(), strict=True):
            self._sums[number][identity] += iou
        self._absences += is_absent
        self.frames += 1

    def of_same_values(self, objects: np.ndarray) -> list[float]:
        """Returns DAVIS's J for each object: its mean IoU with the identity of the same value."""
        return [self._sums.get(x, self._absences)[x] / self.frames for x in objects.tolist() if self.frames]

    def of_best_identities(self) -> list[float]:
        """Returns for each object its mean IoU with the one identity that fits it best over the whole clip."""
        used = self._absences < self.frames
        return [sums[used].max() / self.frames for number, sums in sorted(self._sums.items()) if number != BACKGROUND]


def score_clips(
    model: VideoPhotoModel, clips: Iterable[tuple[str, Iterable[Example]]], prompted: bool, config: Config | None = None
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
            objects, mask = labels.objects_in(first["label"]), labels.narrowed(first["label"])
            _first_mask.check(model, mask.shape, len(objects), first["image"], f"The first label of {name}")
        examples, fed = itertools.tee(itertools.chain([first], frames))
        results = (filtered(x, config) for x in follow(model, (example["image"] for example in fed), mask))
        pairs = zip(examples, results, strict=True)
        inner = (pair for pair, _ in itertools.pairwise(itertools.islice(pairs, 1, None)))
        for example, result in inner if prompted else pairs:
            groups.append(count_groups(result))
            if "label" in example:
                overlaps.add(example["label"], result.segmentation)
        by_object += overlaps.of_best_identities() if mask is None else overlaps.of_same_values(objects)
        labelled.append(overlaps.frames > 0)
    if not by_object:
        raise UserError("--data: no labelled objects to score. Put a label PNG for each frame in masks/.")
    scores = {"j" if prompted else "identity_iou": float(np.mean(by_object)), "groups": float(np.mean(groups))}
    return scores | {"examples": len(labelled), "labelled_examples": sum(labelled)}
