"""Turns the values or colours of a label image into 0 for background, 1 to 254 for objects, and 255 for ignored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, IGNORED, border_of

_COLOUR = 1 << 56  # Keeps a colour's code apart from any grey value.
_VOC_VOID = (224, 224, 192)
_MANY = 12
_WITHIN = 0.9  # The share of an object that must lie on others. Outlines are never exact.


class Numbering:
    """Numbers the objects of one image or, so that each keeps its number, of all the frames of one video."""

    def __init__(self) -> None:
        self._numbers = {BACKGROUND: BACKGROUND, IGNORED: IGNORED, _code(np.array(_VOC_VOID)).item(): IGNORED}
        self._is_mask: bool | None = None

    def __call__(self, values: np.ndarray, where: str | Path) -> np.ndarray:
        """Returns uint8 [H,W] from [H,W] or [H,W,1 to 4]."""
        codes = _codes(np.atleast_3d(values), where)
        if codes.dtype != np.uint8:  # Only among grey values of 8 bits does 255 mean ignored.
            codes = np.where(codes == IGNORED, _code(np.full(3, IGNORED)), codes)
        present, places = np.unique(codes, return_inverse=True)
        found = present.tolist()
        if set(found) - {BACKGROUND, IGNORED}:
            self._is_mask = False
        elif self._is_mask is None and len(found) == 2:
            self._is_mask = True
        if self._is_mask:
            return (codes == IGNORED).astype(np.uint8)
        for code in found:
            if code not in self._numbers:
                self._numbers[code] = self._free_number(code, where)
        label = np.array([self._numbers[code] for code in found], np.uint8)[places].reshape(codes.shape)
        if len(found) > _MANY and 4 * _solid_values(label) < len(found):
            logging.warning(
                "%s: most of its %d values cover only scattered pixels, and each counts as an object. If it was "
                "smoothed or resized, save it again with hard edges.",
                *(where, len(found)),
            )
        return label

    def _free_number(self, code: int, where: str | Path) -> int:
        free = set(range(1, IGNORED)).difference(self._numbers.values())
        if not free:
            raise UserError(
                f"{where}: has more than {IGNORED - 1} different values or colours, and each would be an object. "
                "Save labels with one value an object and hard edges, and cut a crowded image into tiles."
            )
        return code if code in free else min(free)


def from_objects(
    objects: Sequence[np.ndarray], shape: tuple[int, ...], where: str | Path, nested: bool = True
) -> np.ndarray:
    """Returns uint8 [H,W] from the flat indices of each object's pixels. Objects are numbered from 1 in their order.

    With `nested`, an object that lies within larger ones is drawn on them. Any other shared pixel is ignored.
    """
    if len(objects) >= IGNORED:
        raise UserError(f"{where} has more than the limit of {IGNORED - 1} objects. Cut it into smaller images.")
    label = np.zeros(shape[0] * shape[1], np.uint8)
    for number, pixels in sorted(enumerate(objects, 1), key=lambda numbered: -len(numbered[1])):
        shared = pixels[label[pixels] != BACKGROUND]
        label[pixels] = number
        if not nested or len(shared) < _WITHIN * len(pixels):
            label[shared] = IGNORED
    return label.reshape(shape)


def identities(values: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns int32 [H,W], in which grey values and palette indices are kept, and colours are numbered from 1."""
    codes = _codes(np.atleast_3d(values), where)
    objects = np.unique(codes[codes != BACKGROUND])
    if objects.tolist() == [IGNORED] or codes.max() > np.iinfo(np.int32).max:
        return np.where(codes == BACKGROUND, BACKGROUND, np.searchsorted(objects, codes) + 1).astype(np.int32)
    return codes.astype(np.int32)


def _codes(values: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns one whole number for each pixel: its grey value, or a code for its colour."""
    if values.shape[-1] > 4 or not (np.isfinite(values) & (values >= 0) & (values == np.floor(values))).all():
        raise UserError(f"{where}: labels must be colours, or whole numbers from 0 (background). Renumber them.")
    if values.shape[-1] in (2, 4):
        values, shown = values[..., :-1] * (values[..., -1:] > 0), values[..., -1] > 0
        if not values.any() and not shown.all():  # It is drawn in black, or in its opacity alone.
            return shown.astype(np.uint8)
    if (values == values[..., :1]).all():
        return values[..., 0].astype(np.uint8 if values.dtype in (np.uint8, np.bool_) else np.int64)
    codes = np.where((values == values[..., :1]).all(axis=-1), values[..., 0].astype(np.int64), _code(values))
    if codes.all():
        border, counts = np.unique(border_of(codes), return_counts=True)
        codes[codes == border[counts.argmax()]] = BACKGROUND
    return codes


def _code(colours: np.ndarray) -> np.ndarray:
    return _COLOUR + colours.astype(np.int64) @ np.array([1 << 32, 1 << 16, 1])


def _solid_values(label: np.ndarray) -> int:
    """Counts the values that somewhere fill a square of four pixels."""
    corner = label[1:, 1:]
    return len(np.unique(corner[(corner == label[:-1, 1:]) & (corner == label[1:, :-1]) & (corner == label[:-1, :-1])]))
