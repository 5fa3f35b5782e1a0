"""One polygon for each object, which is all that YOLO's format and most labelling tools take."""

import numpy as np
from skimage import measure

from objectwise.runner.reporting.found_object import FoundObject


def polygon_of(found: FoundObject) -> np.ndarray:
    """Returns x and y [N,2], from the picture's corner. Bridges of no width lead to its holes and its other parts."""
    from scipy import spatial  # Slow to import.

    assert found.cropped_mask is not None
    tolerance = min(found.area**0.5 / 40, 1)  # In pixels. Fewer corners are easier to correct by hand.
    rings = [_simplified(ring, tolerance) for ring in measure.find_contours(np.pad(found.cropped_mask, 1), 0.5)]
    polygon, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        distances, nearest = spatial.KDTree(polygon).query(ring)
        start = distances.argmin()
        bridge = nearest[start]
        polygon = np.concatenate([polygon[: bridge + 1], ring[start:], ring[: start + 1], polygon[bridge:]])
    return polygon[:, ::-1] + np.array(found.box[:2]) - 0.5


def _simplified(ring: np.ndarray, tolerance: float) -> np.ndarray:
    """Takes a ring that repeats its first point, and returns one that does not."""
    fewer = measure.approximate_polygon(ring, tolerance)
    return (fewer if len(fewer) > 4 else ring)[:-1]
