"""Squares, ellipses and hearts, after dSprites (Matthey et al., 2017) and Multi-dSprites (Burgess et al., 2019).

A scene holds what those of `scenes` hold, and each sprite's `scale` and `orientation`. Later sprites hide earlier
ones, so `label` is the topmost sprite and never 255.
"""

import colorsys
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objectwise.data.example import Example
from objectwise.data.idx import Digits
from objectwise.data.scenes import Rng

SIDE = 64
FACTORS = ("scale", "orientation")
_REACH = 14  # Pixels from a sprite's centre to its furthest point, at scale 1.
_BLACK, _WHITE = np.zeros(1), np.ones(1)


class Sprite(NamedTuple):
    shape: int  # Square, ellipse or heart.
    scale: float
    orientation: float  # Radians, anticlockwise.
    x: float
    y: float
    color: np.ndarray  # From 0 to 1.

    def mask(self) -> np.ndarray:
        rows, columns = np.ogrid[:SIDE, :SIDE]
        right, up = (columns + 0.5 - self.x) / self.scale, (self.y - rows - 0.5) / self.scale
        cosine, sine = math.cos(self.orientation), math.sin(self.orientation)
        across, along = (cosine * right + sine * up) / _REACH, (cosine * up - sine * right) / _REACH
        if self.shape == 0:
            return np.maximum(abs(across), abs(along)) < math.sqrt(0.5)
        if self.shape == 1:
            return across**2 + (2 * along) ** 2 < 1
        across, along = 1.6 * across, 1.6 * along + 0.25  # The heart curve, with its centre of area at 0.
        circle = across**2 + along**2 - 1
        return circle * circle * circle < across**2 * along * along * along


def paint(background: np.ndarray, sprites: Sequence[Sprite]) -> Example:
    masks, label = np.stack([sprite.mask() for sprite in sprites]), np.zeros((SIDE, SIDE), np.uint8)
    for number, mask in enumerate(masks, 1):
        label[mask] = number
    palette = np.round(255 * np.stack([background, *(sprite.color for sprite in sprites)])).astype(np.uint8)
    columns = zip(Sprite._fields, zip(*sprites, strict=True), strict=True)
    factors = {name: np.array(values, np.int32 if name == "shape" else np.float32) for name, values in columns}
    return {"image": palette[label], "label": label, "masks": masks} | factors


def _scene(rng: Rng, background: np.ndarray, colors: Sequence[np.ndarray]) -> Example:
    low, high = (0.5, 0, _REACH, _REACH), (1, 2 * math.pi, SIDE - _REACH, SIDE - _REACH)
    poses = rng.uniform(low, high, (len(colors), 4))
    sprites = [
        Sprite(int(rng.integers(3)), s, o, x, y, color) for (s, o, x, y), color in zip(poses, colors, strict=True)
    ]
    return paint(background, sprites)


def single(rng: Rng, index: int, digits: Digits) -> Example:
    """One white sprite, from dSprites' grid of 3 shapes, 6 scales, 40 orientations and 32×32 places."""
    shape, scale, turn, column, row = rng.integers((3, 6, 40, 32, 32)).tolist()
    return paint(_BLACK, [Sprite(shape, 0.5 + scale / 10, turn * math.pi / 20, column + 16.5, row + 16.5, _WHITE)])


def binarized(rng: Rng, index: int, digits: Digits) -> Example:
    return _scene(rng, _BLACK, [_WHITE] * rng.integers(2, 4))


def on_grey(rng: Rng, index: int, digits: Digits, one_color: bool = False) -> Example:
    count = int(rng.integers(2, 6))
    hues = np.repeat(rng.random(), count) if one_color else rng.random(count)
    return _scene(rng, np.repeat(rng.random(), 3), [np.array(colorsys.hsv_to_rgb(hue, 1, 1)) for hue in hues])


def on_color(rng: Rng, index: int, digits: Digits) -> Example:
    return _scene(rng, rng.random(3), list(rng.random((rng.integers(1, 5), 3))))
