"""What a network is taught of a labelled picture: at each pixel, the way to the middle of its object.

The way is up the heat that spreads from that middle and leaves at the outline, so it bends with the object. Reference:
Stringer et al., "Cellpose", 2021. We solve for the steady state at once.
"""

import numpy as np
from scipy import linalg, ndimage
from skimage import measure

from objectwise.data.example import Example

_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1))
UNIT = 60  # Targets are stored as bytes, in which this is 1.
_USUAL_AREA = 300  # In pixels. A pixel of a smaller object weighs more.


def lesson_of(scene: Example) -> Example:
    """Returns a labelled picture as a model's `objective` takes it fastest."""
    return {"image": scene["image"], "targets": targets_of(scene["label"])}


def targets_of(label: np.ndarray) -> np.ndarray:
    """Takes [H,W], with 0 for background and less for ignored pixels.

    Returns:
        int8 [H,W,4], in `UNIT`s: whether a pixel is on an object, its unit step down and across, and its weight.
    """
    pieces = measure.label(np.maximum(label, 0), connectivity=1)
    inside = pieces > 0
    targets = np.zeros((*label.shape, 4), np.float32)
    targets[..., 0], targets[..., 3] = inside, label >= 0
    if inside.any():
        targets[inside, 1:3] = _steps(pieces)
        targets[inside, 3] = np.clip((_USUAL_AREA / np.bincount(pieces.ravel())[pieces[inside]]) ** 0.3, 0.5, 2)
    return np.rint(targets * UNIT).astype(np.int8)


def _steps(pieces: np.ndarray) -> np.ndarray:
    """Returns [N,2], for the N pixels of all objects."""
    padded = np.pad(pieces, 1)
    rows, columns = np.nonzero(padded)
    by_object = np.argsort(padded[rows, columns], kind="stable")  # Neighbours are then at most an object's width apart.
    rows, columns = rows[by_object], columns[by_object]
    count, own = len(rows), padded[rows, columns]
    number = np.full(padded.shape, count)
    number[rows, columns] = np.arange(count)
    # A neighbour outside the pixel's object has the number `count`, where the heat is 0.
    beside = np.stack(
        [np.where(padded[rows + y, columns + x] == own, number[rows + y, columns + x], count) for y, x in _STEPS]
    )
    interior = np.zeros(padded.shape, bool)
    interior[rows, columns] = (beside < count).all(axis=0)
    sources = np.zeros(count)
    sources[_middles(own, rows, columns, ndimage.distance_transform_cdt(interior)[rows, columns] + 1)] = 1
    side, pixel = np.nonzero((beside < count) & (beside > np.arange(count)))
    apart = beside[side, pixel] - pixel
    bands = np.zeros((max(apart.max(initial=0), 2) + 1, count), order="F")
    bands[0], bands[apart, pixel] = 4, -1
    heat = np.append(linalg.solveh_banded(bands, sources, overwrite_ab=True, lower=True, check_finite=False), 0)
    steps = np.stack([heat[beside[0]] - heat[beside[1]], heat[beside[2]] - heat[beside[3]]], axis=-1)
    steps *= (1 - sources[:, None]) / np.maximum(np.hypot(*steps.T), 1e-300)[:, None]
    return steps[np.argsort(by_object)]


def _middles(own: np.ndarray, rows: np.ndarray, columns: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Returns, for each object, the pixel nearest to its centroid among those that lie deep in it."""
    area, deepest = np.maximum(np.bincount(own), 1), np.zeros(own.max() + 1, depth.dtype)
    np.maximum.at(deepest, own, depth)
    distance = np.hypot(*(place - (np.bincount(own, place) / area)[own] for place in (rows, columns)))
    order = np.lexsort((distance, depth < 0.6 * deepest[own], own))
    return order[np.flatnonzero(np.diff(own[order], prepend=0))]
