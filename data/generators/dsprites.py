"""Squares, ellipses and hearts, after dSprites (Matthey et al., 2017) and Multi-dSprites (Burgess et al., 2019).

A scene holds what those of `scenes` hold, and each sprite's `scale` and `orientation`. Later sprites hide earlier
ones, so `label` is the topmost sprite and never 255.
"""

import colorsys
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.data.generators import flying
from objectwise.data.readers.idx import Digits

SIDE = 64
WIDE = 96
FRAMES = 10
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

    def mask(self, width: int = SIDE) -> np.ndarray:
        rows, columns = np.ogrid[:SIDE, :width]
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


def paint(background: np.ndarray, sprites: Sequence[Sprite], width: int = SIDE) -> Example:
    masks, label = np.stack([sprite.mask(width) for sprite in sprites]), np.zeros((SIDE, width), np.uint8)
    for number, mask in enumerate(masks, 1):
        label[mask] = number
    palette = np.round(255 * np.stack([background, *(sprite.color for sprite in sprites)])).astype(np.uint8)
    columns = zip(Sprite._fields, zip(*sprites, strict=True), strict=True)
    factors = {name: np.array(values, np.int32 if name == "shape" else np.float32) for name, values in columns}
    return {"image": palette[label], "label": label, "masks": masks} | factors


def _scatter(rng: Rng, colors: Sequence[np.ndarray], width: int = SIDE) -> list[Sprite]:
    low, high = (0.5, 0, _REACH, _REACH), (1, 2 * math.pi, width - _REACH, SIDE - _REACH)
    poses = rng.uniform(low, high, (len(colors), 4))
    return [Sprite(int(rng.integers(3)), s, o, x, y, color) for (s, o, x, y), color in zip(poses, colors, strict=True)]


def _scene(rng: Rng, background: np.ndarray, colors: Sequence[np.ndarray]) -> Example:
    return paint(background, _scatter(rng, colors))


def _pure(hues: np.ndarray) -> list[np.ndarray]:
    return [np.array(colorsys.hsv_to_rgb(hue, 1, 1)) for hue in hues]


def single(rng: Rng, index: int, digits: Digits) -> Example:
    """One white sprite, from dSprites' grid of 3 shapes, 6 scales, 40 orientations and 32×32 places."""
    shape, scale, turn, column, row = rng.integers((3, 6, 40, 32, 32)).tolist()
    return paint(_BLACK, [Sprite(shape, 0.5 + scale / 10, turn * math.pi / 20, column + 16.5, row + 16.5, _WHITE)])


def binarized(rng: Rng, index: int, digits: Digits) -> Example:
    return _scene(rng, _BLACK, [_WHITE] * rng.integers(2, 4))


def on_grey(rng: Rng, index: int, digits: Digits, one_color: bool = False, fewest: int = 2, most: int = 5) -> Example:
    count = int(rng.integers(fewest, most + 1))
    hues = np.repeat(rng.random(), count) if one_color else rng.random(count)
    return _scene(rng, np.repeat(rng.random(), 3), _pure(hues))


def has_green_heart(scene: Example) -> bool:
    """Green is the sixth of all hues that lies nearest to it."""
    red, green, blue = scene["color"].T
    return bool(((scene["shape"] == 2) & (green == 1) & (np.maximum(red, blue) < 0.5)).any())


def on_color(rng: Rng, index: int, digits: Digits) -> Example:
    return _scene(rng, rng.random(3), list(rng.random((rng.integers(1, 5), 3))))


def two_tone(rng: Rng, index: int, digits: Digits) -> Example:
    """Two to four sprites on a gradient. Half of each, or its core, has a second colour. Every colour is random."""
    sprites = _scatter(rng, list(rng.random((rng.integers(2, 5), 3))), WIDE)
    scene = paint(np.zeros(3), sprites, WIDE)
    rows, columns = np.mgrid[:SIDE, :WIDE] + 0.5

    def ramp() -> np.ndarray:
        angle = rng.uniform(0, 2 * math.pi)
        return math.cos(angle) * columns + math.sin(angle) * rows

    slope, (first, last) = ramp(), rng.random((2, 3))
    image = first + (last - first) * ((slope - slope.min()) / np.ptp(slope))[..., None]
    for sprite, mask in zip(sprites, scene["masks"], strict=True):
        if rng.random() < 0.5:
            second = sprite._replace(scale=0.65 * sprite.scale).mask(WIDE)
        else:
            slope = ramp()
            second = slope > slope[int(sprite.y), int(sprite.x)]
        image[mask], image[mask & second] = sprite.color, rng.random(3)
    return scene | {"image": np.round(255 * image).astype(np.uint8)}


def moving(rng: Rng, index: int, digits: Digits) -> Example:
    """Two to four sprites of pure hues that drift up to 2 pixels a frame on each axis, and bounce: see `flying`."""
    sprites, grey = _scatter(rng, _pure(rng.random(rng.integers(2, 5)))), np.repeat(rng.random(), 3)
    starts = np.array([(s.x, s.y) for s in sprites]) - _REACH
    places = _REACH + flying.paths(rng, starts, SIDE - 2 * _REACH, FRAMES)
    moved = ([s._replace(x=x, y=y) for s, (x, y) in zip(sprites, now, strict=True)] for now in places)
    return flying.join([paint(grey, now) for now in moved])
