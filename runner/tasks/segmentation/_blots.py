"""Checks a model against the blots that stand out from a plain ground, which need no model to be seen."""

import numpy as np

from objectwise.data import resizing
from objectwise.models import Model

_CONTRAST = 48  # Out of 255.
_MOST_COVERED = 0.4  # Beyond this share, the image has no plain ground.


def standing_out(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Returns booleans of the model's `size`, which are all false if there is no plain ground."""
    pixels = resizing.fit(image, (*size, 3)).astype(np.int16)
    blots = abs(pixels - np.median(pixels, axis=(0, 1))).max(axis=-1) > _CONTRAST
    return blots & (blots.mean() < _MOST_COVERED)


def share_a_slot(blots: np.ndarray, masks: np.ndarray) -> bool:
    """Whether one slot has nearly all of several blots, although there are slots for more than one object."""
    owned = np.bincount(masks.argmax(axis=0)[blots], minlength=1)
    if len(masks) < 3 or not blots.any() or owned.max() < 0.95 * owned.sum():
        return False
    areas = _areas(blots)
    return bool(np.sum(areas >= max(0.25 * areas.max(), 2)) > 1)


def far_narrower(blots: np.ndarray, object_size: float) -> bool:
    """Whether even the largest blot is less than a quarter as wide as the model expects."""
    return bool(object_size and blots.any() and _areas(blots).max() < (object_size / 4) ** 2)


def cure(model: Model | None) -> str:
    if size := getattr(model, "object_size", None):
        asked = f"--config.object_size, now {size:g}, near your objects' width in pixels of the resized image"
        return f"Train with {asked}. Enlarge objects under 5 pixels wide with --config.image_height."
    return "Train on images like these with `train --data`; docs/choosing.md says which app suits them."


def _areas(blots: np.ndarray) -> np.ndarray:
    from scipy import ndimage  # Takes half a second.

    return np.bincount(ndimage.label(blots, np.ones((3, 3)))[0][blots])
