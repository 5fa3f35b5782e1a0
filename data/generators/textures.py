"""Digits of one texture on a background of another: TextureMNIST, after Greff et al. (2016).

A scene holds what those of `scenes` do, and `classes` [10], in which each digit has an equal share. A pixel's `label`
is the layer that makes up over 90% of it, and 255 if none does.
"""

import math

import numpy as np

from objectwise.data.example import IGNORED_BYTE, Example, Rng
from objectwise.data.readers.idx import Digits

CLASSES = 10
_SIDE, _PERIOD = 28, 38


def _sinusoids() -> np.ndarray:
    rows, columns = np.ogrid[:_PERIOD, :_PERIOD]
    cycles = [(down, 4 * step + index) for index, down in enumerate((4, 10, 21, 32, 37)) for step in range(4)]
    phases = np.random.RandomState(0).uniform(0, 2 * math.pi, len(cycles))
    angles = np.stack([2 * math.pi * (down * rows + across * columns) / _PERIOD for down, across in cycles])
    waves = np.cos(angles + phases[:, None, None])
    return (waves - waves.min(axis=(1, 2), keepdims=True)) / np.ptp(waves, axis=(1, 2), keepdims=True)


TEXTURES = _sinusoids()


def textured_digits(rng: Rng, index: int, digits: Digits, shifts: tuple[int, ...] = (2, -2)) -> Example:
    """One digit for each shift down and to the right. Later digits lie on top."""
    kinds = rng.permutation(len(TEXTURES))[: 1 + len(shifts)]
    corners = rng.integers(_PERIOD - _SIDE + 1, size=(len(kinds), 2))
    layers = [TEXTURES[kind, y : y + _SIDE, x : x + _SIDE] for kind, (y, x) in zip(kinds, corners, strict=True)]
    chosen, shown, masks = rng.integers(len(digits.images), size=len(shifts)), np.ones((1, _SIDE, _SIDE)), []
    for digit, shift in zip(digits.images[chosen], shifts, strict=True):
        alpha = np.pad(digit / 255, 2)[2 - shift : 2 - shift + _SIDE, 2 - shift : 2 - shift + _SIDE]
        shown = np.concatenate([shown * (1 - alpha), alpha[None]])
        masks.append(alpha > 0.5)
    centres = np.array(shifts, np.float32) + _SIDE / 2
    return {
        "image": np.round(255 * np.sum(shown * layers, axis=0)).astype(np.uint8)[..., None],
        "label": np.where(shown.max(axis=0) > 0.9, shown.argmax(axis=0), IGNORED_BYTE).astype(np.uint8),
        "masks": np.stack(masks),
        "shape": digits.labels[chosen].astype(np.int32),
        "x": centres,
        "y": centres,
        "color": np.ones((len(shifts), 1), np.float32),
        "classes": (np.bincount(digits.labels[chosen], minlength=CLASSES) / len(shifts)).astype(np.float32),
    }
