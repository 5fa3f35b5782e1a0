"""Turns the values or colours of a label image into an example's label: int32, with any number of objects."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import logging

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import BACKGROUND, IGNORED, IGNORED_BYTE, border_of

_COLOUR = 1 << 56  # Keeps a colour's code apart from any grey value.
_VOC_VOID = (224, 224, 192)
_MANY = 12
_WITHIN = 0.9  # The share of an object that must lie on others. Outlines are never exact.


class Numbering:
    """Numbers the objects of one image or, so that each keeps its number, of all the frames of one video.

    A value up to 254, or up to the count of objects, is its own number. Any other gets the lowest that is free.
    """

    def __init__(self) -> None:
        void = _code(np.array(_VOC_VOID)).item()
        self._numbers = {BACKGROUND: BACKGROUND, IGNORED: IGNORED, void: IGNORED}
        self._is_mask: bool | None = None

    def __call__(self, values: np.ndarray, where: str | Path) -> np.ndarray:
        """Returns int32 [H,W] from [H,W] or [H,W,1 to 4]."""
        codes = _codes(np.atleast_3d(values), where)
        in_runs, lengths = labels.runs(codes)
        present = np.unique(in_runs)
        # Only among grey values of 8 bits does 255 mean ignored.
        found = (labels.widened(present) if codes.dtype == np.uint8 else present).tolist()
        if set(found) - {BACKGROUND, IGNORED}:
            self._is_mask = False
        elif self._is_mask is None and len(found) == 2:
            self._is_mask = True
        if self._is_mask:
            return (codes == IGNORED_BYTE).astype(np.int32)
        self._number([code for code in found if code not in self._numbers])
        numbers = np.array([self._numbers[code] for code in found], np.int32)
        label = np.repeat(numbers[np.searchsorted(present, in_runs)], lengths).reshape(codes.shape)
        _check_edges(label, int(np.sum(numbers > BACKGROUND)), where)
        return label

    def _number(self, codes: list[int]) -> None:
        taken = set(self._numbers.values())
        highest = max(IGNORED_BYTE - 1, len(taken - {BACKGROUND, IGNORED}) + len(codes))
        own = {code for code in codes if code <= highest} - taken
        free = (number for number in itertools.count(1) if number not in taken and number not in own)
        for code in sorted(codes, key=lambda code: code == IGNORED_BYTE):  # White comes after every other colour.
            self._numbers[code] = code if code in own else next(free)


def _check_edges(label: np.ndarray, count: int, where: str | Path) -> None:
    """Tells a crowd from a photograph, or from a label whose edges were smoothed."""
    if count < _MANY or (4 * _solid_values(label) > count and _specks(label) < 4 * count):
        return
    fault = f"{where}: its {count} values or colours cover scattered pixels, and each would be an object."
    cure = "Save labels with one value an object and hard edges. Resize them only by the nearest pixel."
    if count >= IGNORED_BYTE:
        raise UserError(f"{fault} {cure}")
    logging.warning("%s It may have been smoothed. %s", fault, cure)


def from_objects(objects: Sequence[np.ndarray], shape: tuple[int, ...], nested: bool = True) -> np.ndarray:
    """Returns int32 [H,W] from the flat indices of each object's pixels. Objects are numbered from 1 in their order.

    With `nested`, an object that lies within larger ones is drawn on them. Any other shared pixel is ignored.
    """
    label = np.zeros(shape[0] * shape[1], np.int32)
    for number, pixels in sorted(enumerate(objects, 1), key=lambda numbered: -len(numbered[1])):
        shared = pixels[label[pixels] != BACKGROUND]
        label[pixels] = number
        if not nested or len(shared) < _WITHIN * len(pixels):
            label[shared] = IGNORED
    return label.reshape(shape)


def identities(values: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns int32 [H,W], in which grey values and palette indices are kept, and colours are numbered from 1."""
    codes = _codes(np.atleast_3d(values), where)
    objects = labels.objects_in(codes)
    if objects.tolist() == [IGNORED_BYTE]:
        return (codes != BACKGROUND).astype(np.int32)
    if objects.max(initial=0) > np.iinfo(np.int32).max:
        return np.searchsorted(objects, codes, side="right").astype(np.int32)
    return codes.astype(np.int32)


def _codes(values: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns one whole number for each pixel: its grey value, or a code for its colour."""
    is_whole = values.dtype.kind != "f" or (np.isfinite(values) & (values == np.floor(values))).all()
    if values.shape[-1] > 4 or not is_whole or values.min() < 0:
        raise UserError(f"{where}: labels must be colours, or whole numbers from 0 (background). Renumber them.")
    if values.shape[-1] in (2, 4):
        values, shown = values[..., :-1] * (values[..., -1:] > 0), values[..., -1] > 0
        if not values.any() and not shown.all():  # It is drawn in black, or in its opacity alone.
            return shown.astype(np.uint8)
    if values.shape[-1] == 1 or (values == values[..., :1]).all():
        return values[..., 0].astype({"b": np.uint8, "f": np.int64}.get(values.dtype.kind, values.dtype), copy=False)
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
    is_solid = (corner == label[:-1, 1:]) & (corner == label[1:, :-1]) & (corner == label[:-1, :-1])
    return len(np.unique(labels.runs(corner[is_solid])[0]))


def _specks(label: np.ndarray) -> int:
    """Counts the pixels of objects that are unlike all four of their neighbours."""
    inner = label[1:-1, 1:-1]
    is_alone = inner > BACKGROUND
    for neighbour in (label[:-2, 1:-1], label[2:, 1:-1], label[1:-1, :-2], label[1:-1, 2:]):
        is_alone &= inner != neighbour
    return int(np.count_nonzero(is_alone))
