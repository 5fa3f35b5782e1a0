"""One upright sprite on a plain backdrop, 32×32, with the names of its colour, backdrop, shape and place.

A scene's `folder` joins its names with +, as a user's subfolder would. In training only a few scenes have names, and
none of those has a pair of `WITHHELD`.
"""

import colorsys
from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.data.generators import dsprites

_COLOURS = ("red", "yellow", "green", "cyan", "blue", "magenta")
_BACKDROPS = ("on_black", "on_slate", "on_silver", "on_white")
_SHAPES = ("square", "ellipse", "heart")
_PLACES = ("left", "middle", "right")
WITHHELD = (
    ("red", "heart"),
    ("green", "square"),
    ("blue", "ellipse"),
    ("yellow", "on_black"),
    ("magenta", "left"),
    ("on_white", "right"),
)
_NAMED = 600


def scene(rng: Rng) -> Example:
    colour, backdrop, shape, place = rng.integers([len(x) for x in (_COLOURS, _BACKDROPS, _SHAPES, _PLACES)])
    hue = (colour + rng.uniform(-0.2, 0.2)) / len(_COLOURS) % 1
    x, y = 32 + 13 * (place - 1) + rng.uniform(-2, 2), 32 + rng.uniform(-2, 2)
    sprite = dsprites.Sprite(shape, 1.2, 0.0, x, y, np.array(colorsys.hsv_to_rgb(hue, 1, 1)))
    large = dsprites.paint(np.full(3, 0.05 + 0.3 * backdrop + rng.uniform(-0.04, 0.04)), [sprite])["image"]
    image = large.reshape(32, 2, 32, 2, 3).mean(axis=(1, 3)).round().astype(np.uint8)
    names = (_COLOURS[colour], _BACKDROPS[backdrop], _SHAPES[shape], _PLACES[place])
    return {"image": image, "folder": np.array("+".join(names))}


def few_named(rng: Rng, count: int) -> Iterator[Example]:
    named = 0
    for example in (scene(rng) for _ in range(count)):
        names = set(str(example["folder"]).split("+"))
        keeps_names = named < _NAMED and not any(names.issuperset(pair) for pair in WITHHELD)
        named += keeps_names
        yield example if keeps_names else example | {"folder": np.array("")}
