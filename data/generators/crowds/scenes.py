"""Draws a crowd: a kind of shape, a layout, an instrument and a camera."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.data.generators.crowds import _looks
from objectwise.data.generators.crowds._camera import recorded
from objectwise.data.generators.crowds._layout import Layout, arrange
from objectwise.data.generators.crowds._shapes import species
from objectwise.data.generators.crowds.chance import SIDE, between

__all__ = ["DESCRIPTION", "SIDE", "SIZES", "generate", "scene"]

DESCRIPTION = "Up to 220 look-alikes, as seven kinds of microscope or camera show them, 128×128."
SIZES = {"train": 100_000, "validation": 1_000, "test": 1_000}


class _Instrument(NamedTuple):
    share: float  # Of all scenes.
    look: Callable[[Rng, Layout], np.ndarray]
    shapes: Mapping[str, int]  # How often each kind of shape is drawn.
    pressed: float  # The chance that neighbours flatten each other, and do not overlap.
    lettered: float
    diameters: tuple[float, float]
    filled: tuple[float, float] = (0.02, 0.9)
    blur: float = 2.2  # The most, in pixels.


_NUCLEI = {"oval": 14, "disc": 2, "spindle": 2, "lump": 2}
_PARTICLES = {"disc": 7, "oval": 3, "crystal": 4, "rod": 3, "lump": 3, "spindle": 1}
_CELLS = {"spread": 9, "oval": 2, "rod": 1, "disc": 1, "spindle": 1}
_INSTRUMENTS = (
    _Instrument(0.27, _looks.fluorescent, _NUCLEI | {"rod": 1, "spread": 1}, 0.8, 0.05, (6, 50)),
    _Instrument(0.17, _looks.stained, _NUCLEI | {"spindle": 4}, 0.7, 0.05, (7, 56), (0.03, 0.7)),
    _Instrument(0.17, _looks.transmitted, _PARTICLES, 0.5, 0.5, (5, 90)),
    _Instrument(0.17, _looks.scanned, _PARTICLES, 0.3, 0.5, (7, 90), (0.04, 1.6)),
    _Instrument(0.12, _looks.unstained, _CELLS, 0.9, 0.05, (14, 48), (0.06, 0.7), 0.9),
    _Instrument(0.03, _looks.walled, {"oval": 3, "lump": 1, "spread": 1}, 1, 0.05, (12, 50), (0.3, 2.5)),
    _Instrument(0.07, _looks.photographed, _PARTICLES, 0.2, 0.05, (8, 80), (0.04, 1.3)),
)
_EMPTY, _TOO_SMALL, _TOO_LARGE = 0.04, 0.02, 0.025  # The last two teach a network when a picture needs resizing.


def scene(rng: Rng) -> Example:
    """Returns an `image`, uint8 [128,128,3], and its `label`, int32 [128,128] with objects from 1."""
    instrument = _INSTRUMENTS[rng.choice(len(_INSTRUMENTS), p=[x.share for x in _INSTRUMENTS])]
    often = np.array(list(instrument.shapes.values()))
    kind = species(rng, rng.choice(list(instrument.shapes), p=often / often.sum()))
    chance = rng.random()
    sizes = (3, 5) if chance < _TOO_SMALL else (80, 200) if chance > 1 - _TOO_LARGE else instrument.diameters
    diameter, pressed = between(rng, *sizes), rng.random() < instrument.pressed
    low, high = instrument.filled
    filled = 0 if rng.random() < _EMPTY else max(between(rng, low, high) for _ in range(rng.integers(1, 4)))
    layout = arrange(rng, kind, diameter, pressed, filled * min(diameter / 14, 1))
    image = recorded(rng, instrument.look(rng, layout), diameter, instrument.blur, rng.random() < instrument.lettered)
    return {"image": image, "label": np.searchsorted(np.union1d(layout.label, 0), layout.label).astype(np.int32)}


def generate(split: str, seed: int = 0) -> Iterator[Example]:
    """Real numbers make two equal scenes too unlikely to check."""
    return (scene(np.random.default_rng([seed, index, *split.encode()])) for index in range(SIZES[split]))
