"""Pairs slots with the objects that they found."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from objectwise.data.example import BACKGROUND, Example
from objectwise.metrics.overlaps import Overlaps
from objectwise.models import SegmentationModel
from objectwise.runner.tasks.segmentation.inference import Segmented, segment


class Scene(NamedTuple):
    """What one image's slots hold. Its pixels are not kept."""

    codes: np.ndarray  # [K,D]
    kl: np.ndarray | None  # [K,D]
    areas: np.ndarray  # [K], in pixels.
    factors: dict[int, dict[str, np.ndarray]]  # Of the true object that a slot matches.

    @property
    def objects(self) -> np.ndarray:
        """Returns the slots that show, largest first, but for the very largest, which is taken for the background."""
        return np.argsort(-self.areas, kind="stable")[1 : np.count_nonzero(self.areas)]


def describe(model: SegmentationModel, result: Segmented) -> Scene:
    areas = np.bincount(result.segmentation.ravel(), minlength=model.num_slots)
    pairs = match(result.example["label"], result.segmentation, model.num_slots) if "label" in result.example else {}
    factors = {slot: true_factors(result.example, number) for number, slot in pairs.items()}
    return Scene(np.asarray(model.codes(result.outputs)), result.outputs.get("kl"), areas, factors)


def read_scenes(model: SegmentationModel, examples: Iterable[Example]) -> list[Scene]:
    return [describe(model, result) for _, result in segment(model, enumerate(examples))]


def match(label: np.ndarray, segmentation: np.ndarray, num_slots: int) -> dict[int, int]:
    """Maps the label of each visible object to a slot of its own, for the highest total IoU."""
    table = Overlaps.of(label, segmentation).scored()
    is_object = table.true != BACKGROUND
    numbers, places = np.unique(table.true[is_object], return_inverse=True)
    iou = np.zeros((len(numbers), num_slots))
    iou[places, table.found[is_object]] = table.iou()[is_object]
    rows, slots = optimize.linear_sum_assignment(iou, maximize=True)
    return dict(zip(numbers[rows].tolist(), slots.tolist(), strict=True))


def true_factors(example: Example, number: int) -> dict[str, np.ndarray]:
    """Returns the factors that the data states. The others are measured on the object's visible pixels."""
    index = number if "visibility" in example else number - 1  # DeepMind's records list the background first.
    stated = {key: example[key][index] for key in ("color", "shape", "scale", "size", "x", "y") if key in example}
    mask = example["label"] == number
    measured = np.argwhere(mask).mean(axis=0)[::-1] / mask.shape[::-1]
    factors = {
        "color": stated.get("color", example["image"][mask].mean(axis=0) / 255),
        "position": np.array([stated["x"], stated["y"]]) if "x" in stated else measured,
        "size": stated.get("scale", stated.get("size", np.sqrt(mask.mean()))),
    }
    return factors | ({"shape": stated["shape"]} if "shape" in stated else {})


def matched(scenes: list[Scene]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Returns the codes [N,D] of all matched slots, and each factor that varies: classes [N], or floats [N,M]."""
    pairs = [(scene.codes[slot], factors) for scene in scenes for slot, factors in scene.factors.items()]
    targets = {}
    for name in pairs[0][1] if pairs else ():
        values = np.array([np.atleast_1d(factors[name]) for _, factors in pairs], float)
        distinct, classes = np.unique(values, axis=0, return_inverse=True)
        # A few colours, or CLEVR's two sizes, are classes. dSprites' six scales are a quantity.
        if len(distinct) > 1:
            is_class = name == "shape" or len(distinct) <= {"color": 8, "size": 2}.get(name, 0)
            targets[name] = classes.ravel() if is_class else values
    return np.array([code for code, _ in pairs]), targets
