"""Converts between an example's int32 label and the 8 bits of prepared data sets and of some models' inputs."""

import numpy as np

from objectwise.data.example import BACKGROUND, IGNORED, IGNORED_BYTE, Example


def widened(label: np.ndarray) -> np.ndarray:
    """Returns an example's label from integers of any type. Only in uint8 does 255 mean ignored."""
    wide = label.astype(np.int32, copy=False)
    return np.where(label == IGNORED_BYTE, IGNORED, wide) if label.dtype == np.uint8 else wide


def with_wide_label(scene: Example) -> Example:
    return scene | {"label": widened(scene["label"])} if "label" in scene else scene


def narrowed(label: np.ndarray) -> np.ndarray:
    """Returns uint8, with 255 for ignored. If there are more than 254 objects, the smallest are ignored too."""
    label = widened(label)
    if label.max() >= IGNORED_BYTE:
        areas = np.bincount(label[label > BACKGROUND])
        largest = np.sort(np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), IGNORED_BYTE - 1)])
        numbers = np.full(len(areas) + 1, IGNORED_BYTE, np.uint8)  # IGNORED looks up the last.
        numbers[BACKGROUND], numbers[largest] = BACKGROUND, np.arange(1, len(largest) + 1)
        return numbers[label]
    return np.where(label == IGNORED, IGNORED_BYTE, label).astype(np.uint8)


def objects_in(label: np.ndarray) -> np.ndarray:
    """Returns the numbers of a label's objects, in order."""
    present = np.unique(runs(label)[0])
    return present[present > BACKGROUND]


def runs(*pictures: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cuts flattened pictures wherever any of them changes. Returns each one's values, and last the runs' lengths.

    Labels have far fewer runs than pixels, so these are quick to sort.

    >>> [part.tolist() for part in runs(np.array([5, 5, 5, 0]), np.array([1, 2, 2, 2]))]
    [[5, 5, 0], [1, 2, 2], [1, 2, 1]]
    """
    flat = [picture.ravel() for picture in pictures]
    is_edge = np.zeros(flat[0].size + 1, bool)
    is_edge[0] = is_edge[-1] = True
    for values in flat:
        is_edge[1:-1] |= values[1:] != values[:-1]
    edges = np.flatnonzero(is_edge)
    return *(values[edges[:-1]] for values in flat), edges[1:] - edges[:-1]
