"""Where the objects lie: scattered, in clumps or in rows, and apart, pressed together or on top of each other."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Rng
from objectwise.data.generators.crowds._shapes import Shape, Species
from objectwise.data.generators.crowds.chance import SIDE, between, sometimes

_MOST_OBJECTS = 220
_Window = tuple[slice, slice]


class Layout:
    """Maps [SIDE,SIDE] of the objects. All but `thickness` and `cover` are of the object that shows at a pixel."""

    def __init__(self, diameter: float, pressed: bool) -> None:
        self.diameter, self.pressed = diameter, pressed
        self.places: list[tuple[float, float]] = []
        self.label = np.zeros((SIDE, SIDE), np.int32)
        self.owner = self.label.copy()  # The label, and also the pixels that an object only grazes.
        self.reach = np.full((SIDE, SIDE), 2, np.float32)
        self.cover, self.facet, self.radius, self.thickness = np.zeros((4, SIDE, SIDE), np.float32)

    @property
    def dome(self) -> np.ndarray:
        """The height of a ball, over its radius."""
        return np.sqrt(np.clip(1 - self.reach**2, 0, 1))

    def each(self, rng: Rng, spread: float = 1.0) -> np.ndarray:
        """Returns a map with one normal number for each object."""
        return (spread * rng.standard_normal(len(self.places) + 1, np.float32))[self.owner]

    def rim(self, width: float) -> np.ndarray:
        """Falls from 1 on the outline, over a share of the radius or else a pixel."""
        return np.exp(-np.abs(1 - self.reach) / np.maximum(width, 0.8 / np.maximum(self.radius, 1)))

    def overlap(self, shape: Shape, y: float, x: float) -> float:
        """Returns the share of the shape that would lie on others, which is 1 outside the scene."""
        here, there = _windows(shape, y, x)
        inside = shape.reach[there] < 1
        area = np.count_nonzero(inside)
        return np.count_nonzero(self.label[here][inside]) / area if area else 1.0

    def add(self, shape: Shape, y: float, x: float) -> None:
        here, there = _windows(shape, y, x)
        reach, cover = shape.reach[there], shape.cover[there]
        self.places.append((y, x))
        shows = (cover > 0) & ((reach < self.reach[here]) | ((reach < 1) & (not self.pressed)))
        self.owner[here][shows] = len(self.places)
        self.label[here][shows & (reach < 1)] = len(self.places)
        self.radius[here][shows] = shape.radius
        self.reach[here][shows], self.facet[here][shows] = reach[shows], shape.facet[there][shows]
        self.cover[here] = np.minimum(self.cover[here] + cover, 1)
        self.thickness[here] += cover


def _windows(shape: Shape, y: float, x: float) -> tuple[_Window, _Window]:
    """Returns the part of the scene that a shape at some place meets, and that part of the shape."""
    here, there = [], []
    for middle, size in zip((y, x), shape.reach.shape, strict=True):
        start = round(middle) - size // 2
        low, high = min(max(start, 0), SIDE), max(min(start + size, SIDE), 0)
        here.append(slice(low, high))
        there.append(slice(low - start, high - start) if high > low else slice(0, 0))
    return (here[0], here[1]), (there[0], there[1])


def arrange(rng: Rng, kind: Species, diameter: float, pressed: bool, filled: float) -> Layout:
    """Tries to cover the share `filled` of the scene."""
    layout = Layout(diameter, pressed)
    spread = rng.uniform(0.3, 0.6) if rng.random() < 0.2 else rng.uniform(0.02, 0.25)
    allowed = 0.45 if filled > 1 else between(rng, 0.01, 0.25 if pressed else 0.4)
    heading, scatter = rng.uniform(0, np.pi), 0.2 if rng.random() < 0.2 else 9
    clinging = sometimes(rng, 0.7, 0.1, 1)
    count = min(math.ceil(filled * (SIDE + diameter) ** 2 / (0.8 * diameter**2)), _MOST_OBJECTS)
    rows = None
    if filled > 0.3 and diameter > 9 and not kind.arms and rng.random() < 0.25:
        rows, spread, scatter, allowed = _rows(rng, kind, diameter, heading), 0.04, 0.07, 0.2
    odd = sometimes(rng, 0.3, 0.05, 0.25) * (not rows)  # The share of objects that are far smaller than the rest.
    for _ in range(count):
        size = diameter * math.exp(spread * rng.normal()) * (rng.uniform(0.35, 0.7) if rng.random() < odd else 1)
        shape = kind.draw(rng, size, heading + scatter * rng.normal())
        if rows:
            places: Iterator[tuple[float, float]] = itertools.islice(rows, 3)
        elif layout.places and rng.random() < clinging:
            places = itertools.chain(_beside(rng, layout, shape), _beside(rng, layout, shape))
        else:
            places = iter(rng.uniform(-diameter / 4, SIDE + diameter / 4, (6, 2)).tolist())
        limit = allowed * rng.uniform(0.2, 1)
        if place := next((x for x in places if layout.overlap(shape, *x) <= limit), None):
            layout.add(shape, *place)
    return layout


def _beside(rng: Rng, layout: Layout, shape: Shape) -> Iterator[tuple[float, float]]:
    """Moves away from an object in small steps, so that the first free place touches it."""
    (y, x), way = layout.places[rng.integers(len(layout.places))], rng.uniform(0, 2 * np.pi)
    for distance in max(shape.radius, layout.diameter / 3) * 1.1 ** np.arange(2, 15):
        yield y + distance * math.sin(way), x + distance * math.cos(way)


def _rows(rng: Rng, kind: Species, diameter: float, heading: float) -> Iterator[tuple[float, float]]:
    """Yields the places of a lattice, from some point outwards."""
    length = kind.stretch + kind.shaft
    width = diameter / math.sqrt(kind.stretch * (1 + 1.3 * kind.shaft)) * rng.uniform(0.92, 1.15)
    across, along = np.mgrid[-12:13, -12:13].reshape(2, -1).astype(float)
    if kind.corners != 4:
        along, across = along + across % 2 / 2, across * (0.88 if length < 1.3 else 1)
    points = (along * length + 1j * across) * width * np.exp(1j * heading)
    points = points[np.argsort(np.abs(points) * rng.uniform(0.8, 1.2, len(points)))]
    points += complex(*rng.uniform(0.2, 0.8, 2)) * SIDE + rng.normal(0, 0.025 * width, (len(points), 2)) @ (1, 1j)
    return ((x.imag, x.real) for x in points if max(abs(x.real - SIDE / 2), abs(x.imag - SIDE / 2)) < SIDE / 2 + width)
