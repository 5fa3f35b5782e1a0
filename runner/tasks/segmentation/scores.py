"""Averages the segmentation scores over a stream of images."""

import numpy as np

from objectwise import metrics

_PIXELS_AT_ONCE = 200_000
_MAX_IMAGES_AT_ONCE = 64


class Scores:
    """With `empty_images_count`, an image with no object has an FG-ARI of 1, as in DINOSAUR's evaluation."""

    def __init__(self, empty_images_count: bool = False) -> None:
        self.labelled = 0
        foreground_ari = metrics.ForegroundARI(dtype="float64")
        if empty_images_count:
            foreground_ari.fewest_pixels = 0
        self._metrics = (
            metrics.AMI(dtype="float64"),
            metrics.ARI(dtype="float64"),
            foreground_ari,
            metrics.MatchedIoU(dtype="float64"),
            metrics.MeanBestOverlap(dtype="float64"),
        )
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, label: np.ndarray, segmentation: np.ndarray) -> None:
        full = len(self._waiting) >= min(_MAX_IMAGES_AT_ONCE, _PIXELS_AT_ONCE / label.size)
        if self._waiting and (full or label.shape != self._waiting[0][0].shape):
            self._flush()
        self._waiting.append((label, segmentation))
        self.labelled += 1

    def result(self) -> dict[str, float]:
        """Returns the means. A score that no image had enough labelled pixels for is left out."""
        if self._waiting:
            self._flush()
        return {metric.name: float(metric.result()) for metric in self._metrics if float(metric.count)}

    def _flush(self) -> None:
        labels, segmentations = map(np.stack, zip(*self._waiting, strict=True))
        for metric in self._metrics:
            metric.update_state(labels, segmentations)
        self._waiting.clear()
