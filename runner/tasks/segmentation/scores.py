"""Averages the segmentation scores over a stream of images, which may hold any number of objects."""

from collections.abc import Iterable

import numpy as np
from absl import logging

from objectwise.data.example import Example
from objectwise.metrics import instances, overlaps
from objectwise.metrics.overlaps import Overlaps
from objectwise.runner.tasks.segmentation.results import SegmentationResult


class Scores:
    """Gives the values of `objectwise.metrics`' Keras metrics, with their defaults, and those of `instances`.

    With `empty_images_count`, an image with no object has an FG-ARI of 1, as in DINOSAUR's evaluation.
    """

    def __init__(self, empty_images_count: bool = False) -> None:
        self.labelled, self._empty_images_count = 0, empty_images_count
        self._values: dict[str, list[float]] = {key: [] for key in ("ami", "ari", "fg_ari", "miou", "mbo")}
        self._matches: list[instances.Matches] = []

    def add(self, label: np.ndarray, segmentation: np.ndarray) -> None:
        """Scores a grouping of pixels, of which it is not known which groups are objects."""
        self._add_grouping(Overlaps.of(label, segmentation))

    def add_result(self, label: np.ndarray, result: SegmentationResult) -> None:
        """Scores a result's grouping, and its objects one by one."""
        identities, scores = [x.identity for x in result.objects], [x.score for x in result.objects]
        self.add_objects(label, result.segmentation, np.array(identities, int), np.array(scores, float))

    def add_objects(
        self, label: np.ndarray, segmentation: np.ndarray, identities: np.ndarray, scores: np.ndarray
    ) -> None:
        """As `add_result`, given the values in `segmentation` that are objects, and the score of each."""
        table = Overlaps.of(label, segmentation)
        self._add_grouping(table)
        if table.scored().pixels.size:
            self._matches.append(instances.match_objects(table, identities, scores))

    def result(self) -> dict[str, float]:
        """Returns the means. A score that no image had enough labelled pixels for is left out."""
        means = {key: float(np.mean(values)) for key, values in self._values.items() if values}
        return means | (instances.summary(self._matches) if self._matches else {})

    def _add_grouping(self, table: Overlaps) -> None:
        self.labelled += 1
        known, objects = table.scored(), table.scored(foreground=True)
        in_objects = objects.pixels.sum()
        if known.pixels.sum() > 1:
            self._values["ari"].append(overlaps.adjusted_rand_index(known))
        if in_objects > 1:
            self._values["ami"].append(overlaps.adjusted_mutual_information(objects))
        if in_objects > 1 or self._empty_images_count:
            self._values["fg_ari"].append(overlaps.adjusted_rand_index(objects))
        if in_objects:
            self._values["miou"].append(overlaps.matched_iou(known))
            self._values["mbo"].append(overlaps.mean_best_overlap(known))


def score_results(
    found: Iterable[tuple[Example, SegmentationResult]], empty_images_count: bool = False
) -> dict[str, float]:
    """Returns what `evaluate` prints of examples and their results. `groups` counts the background too."""
    scores, sizes = Scores(empty_images_count), []
    for example, result in found:
        sizes.append((result.count, result.count + len(result.background)))
        if "label" in example:
            scores.add_result(example["label"], result)
    if not scores.labelled:
        logging.warning("No labels were found. Put label PNGs in masks/, or COCO's JSON beside the images.")
    objects, groups = np.mean(sizes, axis=0).tolist()
    counts = {"objects": objects, "groups": groups, "examples": len(sizes), "labelled_examples": scores.labelled}
    return scores.result() | counts
