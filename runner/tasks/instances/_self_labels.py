"""Labels a picture with the objects that a model is sure of, and pastes those into new clumps to learn from."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from objectwise.data.example import BACKGROUND, IGNORED, Example, Rng
from objectwise.metrics.overlaps import Overlaps
from objectwise.models import InstanceModel
from objectwise.runner.tasks.instances._crops import crops_of
from objectwise.runner.tasks.instances.inference import split

_MIRRORS = (lambda x: x, lambda x: x[::-1], lambda x: x[:, ::-1], lambda x: x.swapaxes(0, 1))  # Each undoes itself.
_AGREED = 0.7  # An object's mean IoU with its partners in the other mirror images.
_DISPUTED = 2  # A pixel that fewer mirror images put on an object is background.
_CROPS_OF_A_PASTING = 10
_PASTED_SHARE = 0.5  # The most objects pasted, for each one that is there.
_MOST_HIDDEN = 0.15  # Of a pasted object, which goes behind those that are there.


def of_picture(teacher: InstanceModel, image: np.ndarray) -> np.ndarray:
    """An object counts if it is found alike in mirror images. Where they differ, the pixels are ignored."""
    views = [mirror(split(teacher, np.ascontiguousarray(mirror(image))).segmentation) for mirror in _MIRRORS]
    label = np.where(sum(view > BACKGROUND for view in views) >= _DISPUTED, IGNORED, BACKGROUND).astype(np.int32)
    for view in views:
        agreement = np.mean([_best_ious(view, other) for other in views if other is not view], axis=0)
        taken = np.bincount(view.ravel(), (label > BACKGROUND).ravel()) > 0.2 * np.bincount(view.ravel())
        new = ((agreement > _AGREED) & ~taken)[view] & (view > BACKGROUND) & (label == IGNORED)
        label[new] = view[new] + max(label.max(), 0)
    return label


def _best_ious(view: np.ndarray, other: np.ndarray) -> np.ndarray:
    table, best = Overlaps.of(other, view), np.zeros(view.max() + 1)
    np.maximum.at(best, table.found, table.iou() * (table.true > BACKGROUND))
    return best


def crops_with_pasted(image: np.ndarray, label: np.ndarray, count: int, rng: Rng) -> Iterator[Example]:
    """The objects that a model is sure of mostly lie alone. Pasted against each other, they teach it the hard case."""
    if (label != IGNORED).any():
        for start in range(0, count, _CROPS_OF_A_PASTING):
            yield from crops_of(*pasted(image, label, rng), min(_CROPS_OF_A_PASTING, count - start), rng)


def pasted(image: np.ndarray, label: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Returns a picture and its label, with copies of its whole objects put against others."""
    windows = {number: window for number, window in enumerate(ndimage.find_objects(label.clip(0)), 1) if window}
    whole = [
        n
        for n, box in windows.items()
        if all(x.start > 0 and x.stop < s for x, s in zip(box, label.shape, strict=True))
    ]
    new_image, new_label = image.copy(), label.copy()
    first = label.max() + 1
    for number in range(first, first + round(len(whole) * _PASTED_SHARE * rng.random())):
        copied, beside = rng.choice(whole, 2)
        window = tuple(slice(x.start - 1, x.stop + 1) for x in windows[copied])
        turns = int(rng.integers(4))
        pixels, mask = np.rot90(image[window], turns), np.rot90(label[window] == copied, turns)
        middle = np.array([(x.start + x.stop) / 2 for x in windows[beside]])
        if place := _free_place(new_label, mask, middle, rng):
            is_free = new_label[place] == BACKGROUND
            opacity = (np.minimum(1.5 * ndimage.uniform_filter(mask * 1.0, 3), 1) * is_free)[..., None]
            new_image[place] = np.rint(pixels * opacity + new_image[place] * (1 - opacity))
            new_label[place][mask & is_free] = number
    return new_image, new_label


def _free_place(label: np.ndarray, mask: np.ndarray, start: np.ndarray, rng: Rng) -> tuple[slice, slice] | None:
    """Slides a mask away from a point, until little of it lies on anything but background."""
    angle, most_hidden = rng.uniform(0, 2 * np.pi), rng.uniform(0, _MOST_HIDDEN) * mask.sum()
    for distance in np.linspace(0.3, 2, 24) * max(mask.shape):
        top, left = np.rint(start + distance * np.array([np.sin(angle), np.cos(angle)]) - np.divide(mask.shape, 2))
        place = slice(int(top), int(top) + mask.shape[0]), slice(int(left), int(left) + mask.shape[1])
        if min(top, left) < 0 or label[place].shape != mask.shape:
            return None
        if np.count_nonzero(label[place][mask]) <= most_hidden:
            return place
    return None
