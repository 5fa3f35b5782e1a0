"""Scores whole videos, one frame at a time."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND
from objectwise.data.readers.video import Video
from objectwise.metrics.overlaps import Overlaps
from objectwise.runner.config import Config
from objectwise.runner.tasks.segmentation.finishing import filtered
from objectwise.runner.tasks.segmentation.photos import _first_mask
from objectwise.runner.tasks.segmentation.photos._mask_following import VideoPhotoModel, follow
from objectwise.runner.tasks.segmentation.photos.inference import count_groups
from objectwise.runner.tasks.segmentation.results import SegmentationResult


class ClipOverlaps:
    """Sums the IoU of every true object with every identity, over a clip's labelled frames.

    As in DAVIS, an object and an identity that are both absent from a frame score 1 there.
    """

    def __init__(self) -> None:
        self.frames, self._true, self._found = 0, collections.Counter[int](), collections.Counter[int]()
        self._shared = collections.defaultdict[tuple[int, int], float](float)  # IoUs, and 1 for each frame with both.

    def add(self, label: np.ndarray, segmentation: np.ndarray) -> None:
        table = Overlaps.of(label, segmentation).scored()
        true, found = set(table.true.tolist()), set(table.found.tolist())
        for pair in itertools.product(true, found):
            self._shared[pair] += 1
        for number, identity, iou in zip(table.true.tolist(), table.found.tolist(), table.iou(), strict=True):
            self._shared[number, identity] += iou
        self._true.update(true)
        self._found.update(found)
        self.frames += 1

    def _mean(self, number: int, identity: int) -> float:
        return 1 + (self._shared.get((number, identity), 0) - self._true[number] - self._found[identity]) / self.frames

    def of_same_values(self, objects: np.ndarray) -> list[float]:
        """Returns DAVIS's J for each object: its mean IoU with the identity of the same value."""
        return [self._mean(x, x) for x in objects.tolist() if self.frames]

    def of_best_identities(self) -> list[float]:
        """Returns for each object its mean IoU with the one identity that fits it best over the whole clip."""
        return [
            max(self._mean(number, x) for x in self._found) for number in sorted(self._true) if number != BACKGROUND
        ]


def score_clips(
    model: VideoPhotoModel | None,
    videos: Iterable[Video],
    config: Config | None = None,
    discover: Callable[[Video, Iterator[np.ndarray]], Iterator[SegmentationResult]] | None = None,
) -> dict[str, Any]:
    """Returns what `evaluate` prints, of the objects that a task can `discover`, or else of a model's first masks.

    As in DAVIS, neither a first label that is given nor the last frame is then scored.
    """
    prompted = discover is None
    by_object, groups, labelled = list[float](), list[int](), list[bool]()
    for one in videos:
        frames, overlaps, mask = one.frames(), ClipOverlaps(), None
        first = next(frames)
        if model:
            if "label" not in first:
                raise UserError(f"{one.name}: its first frame has no label to follow. Put label PNGs in masks/.")
            objects, mask = labels.objects_in(first["label"]), labels.narrowed(first["label"])
            _first_mask.check(model, mask.shape, len(objects), first["image"], f"The first label of {one.name}")
        examples, fed = itertools.tee(itertools.chain([first], frames))
        images = (example["image"] for example in fed)
        results = (
            discover(one, images)
            if discover
            else (filtered(x, config) for x in follow(cast(Any, model), images, cast(Any, mask)))
        )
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
