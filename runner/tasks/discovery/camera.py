"""Tells how the camera moved from one frame to the next, and where a video cuts to another scene."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import fft

_SIDE, _BLOCK, _BLOCKS = 256, 48, 6  # Of a frame's thumbnail, of a block in it, and the blocks along each side.
_CLEAR_PEAK, _PLAIN = 0.12, 1.5  # Of a phase correlation, and the deviation of a block that shows nothing.
_AGREED, _STILL = 0.6, 0.06  # In the thumbnail's pixels.
_CUT_LIKENESS, _CUT_COLOURS = 0.45, 0.93  # A cut has less of both: the correlation, and the histograms' overlap.


class Move(NamedTuple):
    matrix: np.ndarray | None  # [2,3], from the last frame's x, y and 1 to this one's. None if the camera stood still.
    is_cut: bool = False


def with_moves(frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Move]]:
    before = None
    for frame in frames:
        picture = Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)
        scale = _SIDE / np.sqrt(picture.width * picture.height)
        size = [max(round(scale * x), _BLOCK) for x in picture.size]
        now = picture.resize((size[0], size[1]), Image.Resampling.BILINEAR, reducing_gap=2).convert("RGB")
        yield frame, Move(None) if before is None else _move(before, now, np.divide(picture.size, size))
        before = now


def _move(before: Image.Image, now: Image.Image, scales: np.ndarray) -> Move:
    old, new = (np.asarray(x.convert("L"), np.float32) for x in (before, now))
    whole = np.rint(_shifts(old[None], new[None])[0][0]).astype(int)
    # The strongest shift of the whole may be an object's, so the blocks are also tried without it.
    matrix, support = max((_fitted(old, new, x) for x in {(0, 0), tuple(whole)}), key=lambda fit: fit[1])
    if support < 0.25 and _colour_overlap(before, now) < _CUT_COLOURS and _likeness(old, new, whole) < _CUT_LIKENESS:
        return Move(None, is_cut=True)
    corners = np.array([[0, 0, 1], [*now.size, 1], [now.width, 0, 1]])
    if support < 0.3 or np.abs(corners @ matrix.T - corners[:, :2]).mean() < _STILL:
        return Move(None)
    return Move(scales[:, None] * matrix / (*scales, 1))


def _fitted(old: np.ndarray, new: np.ndarray, start: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """Returns the turn, zoom and shift that most blocks agree on, and their share of all."""
    room = np.array(old.shape[::-1]) - _BLOCK - np.abs(start)
    if (room < 0).any():
        return np.eye(2, 3), 0.0
    steps = np.stack(np.meshgrid(*[np.linspace(0, 1, _BLOCKS)] * 2), axis=-1).reshape(-1, 2)
    corners = (np.maximum(np.negative(start), 0) + steps * room).astype(int)
    olds, news = (
        np.stack([picture[y : y + _BLOCK, x : x + _BLOCK] for x, y in places])
        for picture, places in ((old, corners), (new, corners + start))
    )
    shifts, peaks = _shifts(olds, news)
    is_clear = (peaks > _CLEAR_PEAK) & (olds.std(axis=(1, 2)) > _PLAIN)
    if is_clear.sum() < 3:
        return np.eye(2, 3), 0.0
    # As complex numbers, a turn with a zoom is a product.
    places, moves = (x[is_clear] @ (1, 1j) for x in (corners + _BLOCK / 2, shifts + start))
    first, second = np.triu_indices(len(places), 1)
    rates = (moves[first] - moves[second]) / (places[first] - places[second] + 1e-9)
    errors = np.abs(moves[first, None] + rates[:, None] * (places - places[first, None]) - moves)
    agree = errors[np.minimum(errors, _AGREED).sum(axis=1).argmin()] < _AGREED
    rate, shift = np.linalg.lstsq(np.stack([places[agree], np.ones(agree.sum())], axis=1), moves[agree])[0]
    if np.mean(np.abs(moves[agree]) < _STILL) > 0.5:
        rate = shift = 0j
    matrix = np.array([[1 + rate.real, -rate.imag, shift.real], [rate.imag, 1 + rate.real, shift.imag]])
    return matrix, float(agree.sum() / len(corners))


def _shifts(olds: np.ndarray, news: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the x and y by which each picture [N,h,w] moved, and the height of its peak, by phase correlation."""
    shape = olds.shape[1:]
    old, new = (fft.rfft2((x - x.mean(axis=(1, 2), keepdims=True)) * _taper(shape)) for x in (olds, news))
    product = new * old.conj()
    strengths = np.abs(product)
    maps = fft.irfft2(product / (strengths + 0.02 * strengths.mean(axis=(1, 2), keepdims=True) + 1e-6), shape)
    each, (row, column) = np.arange(len(maps)), np.divmod(maps.reshape(len(maps), -1).argmax(axis=1), shape[1])
    peaks, shifts = maps[each, row, column], []
    for place, length, (down, across) in ((column, shape[1], (0, 1)), (row, shape[0], (1, 0))):
        less, more = (maps[each, (row + x * down) % shape[0], (column + x * across) % shape[1]] for x in (-1, 1))
        between = (more - less) / (2 * (peaks - np.minimum(less, more)) + 1e-9)
        shifts.append((place + length // 2) % length - length // 2 + between)
    return np.stack(shifts, axis=1), peaks


@functools.lru_cache(maxsize=4)
def _taper(shape: tuple[int, ...]) -> np.ndarray:
    return np.outer(*(np.sqrt(np.hanning(x + 2)[1:-1]) for x in shape)).astype(np.float32)


def _colour_overlap(before: Image.Image, now: Image.Image) -> float:
    bins = ((np.asarray(x.reduce(2)) // 43).reshape(-1, 3) @ (36, 6, 1) for x in (before, now))
    old, new = (np.bincount(x, minlength=216) / len(x) for x in bins)
    return float(np.sqrt(old * new).sum())


def _likeness(old: np.ndarray, new: np.ndarray, shift: np.ndarray) -> float:
    """The correlation of two thumbnails, with the shift or without."""
    old, new = (x - x.mean() for x in (old, new))
    products = [(x * new).sum() for x in (old, np.roll(old, shift[::-1], axis=(0, 1)))]
    return float(max(products) / (np.linalg.norm(old) * np.linalg.norm(new) + 1e-6))
