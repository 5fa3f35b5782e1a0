"""One upright sprite on black, 32×32, with the names of its colour, its size, its side and its height.

A scene's `folder` joins its names with +, as a user's subfolder would. In training only a few scenes are named, by
one or two of their names, and never by a pair of `WITHHELD`.
"""

import colorsys
from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.data.generators import dsprites

_COLOURS = ("red", "yellow", "green", "cyan", "blue", "magenta")
_SIZES, _SIDES, _HEIGHTS = ("small", "large"), ("left", "right"), ("top", "bottom")
WITHHELD = (("red", "large"), ("green", "left"), ("blue", "top"), ("yellow", "small"), ("magenta", "bottom"))
_NAMED = 600


def scene(rng: Rng) -> Example:
    """Its shape has no name. Its size and place vary within the two halves that their names stand for."""
    colour, shape, halves = rng.integers(len(_COLOURS)), rng.integers(3), rng.integers(2, size=3)
    hue = (colour + rng.uniform(-0.2, 0.2)) / len(_COLOURS) % 1
    scale, x, y = (1.15, 32, 32) + (2 * halves - 1) * rng.uniform(0.15, 1, 3) * (0.35, 11, 11)
    sprite = dsprites.Sprite(int(shape), scale, 0.0, x, y, np.array(colorsys.hsv_to_rgb(hue, 1, 1)))
    image = dsprites.paint(np.zeros(3), [sprite])["image"].reshape(32, 2, 32, 2, 3).mean(axis=(1, 3))
    names = [_COLOURS[colour], *(pair[half] for pair, half in zip((_SIZES, _SIDES, _HEIGHTS), halves, strict=True))]
    return {"image": image.round().astype(np.uint8), "folder": np.array("+".join(names))}


def few_named(rng: Rng, count: int) -> Iterator[Example]:
    named = 0
    for example in (scene(rng) for _ in range(count)):
        names = set(rng.choice(str(example["folder"]).split("+"), rng.integers(1, 3), replace=False))
        is_named = named < _NAMED and not any(names.issuperset(pair) for pair in WITHHELD)
        named += is_named
        yield example | {"folder": np.array("+".join(sorted(names)) if is_named else "")}
