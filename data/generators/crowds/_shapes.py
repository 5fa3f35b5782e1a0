"""The shapes of a crowd. All of one scene are of one kind, and differ as individuals do."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from objectwise.data.example import Rng
from objectwise.data.generators.crowds.chance import SIDE, between, sometimes

_ANGLES = np.linspace(-np.pi, np.pi, 129, dtype=np.float32)
_WAVES = np.arange(2, 18)[:, None]


class Shape(NamedTuple):
    """Maps [H,W] around one object."""

    reach: np.ndarray  # 0 at its middle, and 1 on its outline.
    cover: np.ndarray  # The share of each pixel that it covers.
    facet: np.ndarray  # From -1 to 1, the same all over one of its faces.
    radius: float  # Half its width, in pixels.


@dataclasses.dataclass(frozen=True)
class Species:
    stretch: float = 1.0  # The usual ratio of an ellipse's axes.
    shaft: float = 0.0  # The length of a rod's straight part, in widths.
    wobble: float = 0.0
    roughness: float = 0.0
    corners: int = 0  # Of a polygon.
    irregular: float = 0.0  # How unequal its sides are.
    sharpness: float = 30.0  # Of its corners.
    arms: float = 0.0  # The length of a spread cell's arms, in radii.
    bend: float = 0.0

    def draw(self, rng: Rng, diameter: float, angle: float) -> Shape:
        """Returns an individual with about the area of a disc of this diameter."""
        stretch, shaft = self.stretch ** rng.uniform(0.3, 1.5), self.shaft * rng.uniform(0.6, 1.3)
        outline, facets = self._outline(rng)
        radius = max(diameter / 2 / math.sqrt(stretch * (1 + 1.3 * shaft) * np.mean(outline**2)), 1.3)
        long, wide = radius * (outline.max() * stretch + shaft), radius * outline.max()
        curve = self.bend * rng.normal() / long
        wide += abs(curve) * long**2
        cos, sin = math.cos(angle), math.sin(angle)
        high, broad = (min(int(math.hypot(long * a, wide * b) * 1.2) + 2, SIDE) for a, b in ((sin, cos), (cos, sin)))
        y = np.arange(-high, high + 1, dtype=np.float32)[:, None] + rng.uniform(-0.5, 0.5)
        x = np.arange(-broad, broad + 1, dtype=np.float32) + rng.uniform(-0.5, 0.5)
        along, across = x * cos + y * sin, y * cos - x * sin
        across = across - float(curve) * along**2
        along = (along - np.clip(along, -shaft * radius, shaft * radius)) / stretch
        turns = (np.arctan2(across, along) + np.pi) * (64 / np.pi)
        turn = np.minimum(turns.astype(np.intp), 127)
        edge = outline[turn] + np.diff(outline)[turn] * (turns - turn.astype(np.float32))
        reach = np.hypot(along, across) / (radius * edge)
        return Shape(reach, np.clip((1 - reach) * radius + 0.5, 0, 1), facets[turn], radius)

    def _outline(self, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        """Returns the radius and the facet at each of `_ANGLES`."""
        sizes = rng.normal(size=_WAVES.shape) * (self.wobble * (2 / _WAVES) ** 2 + self.roughness / np.sqrt(_WAVES))
        outline = np.exp(np.sum(sizes * np.cos(_WAVES * _ANGLES + rng.uniform(0, 7, _WAVES.shape)), axis=0))
        facets = np.sign(np.sin(_ANGLES + rng.uniform(0, 7)))
        if self.corners:
            turns = np.arange(self.corners) + rng.uniform(-0.4, 0.4, self.corners) * self.irregular
            nearness = np.maximum(np.cos(_ANGLES - 2 * np.pi * turns[:, None] / self.corners), 0)
            nearness *= 1 + self.irregular * rng.uniform(-0.2, 0.2, (self.corners, 1))
            outline /= np.maximum(np.sum(nearness**self.sharpness, axis=0) ** (1 / self.sharpness), 0.45)
            facets = rng.uniform(-1, 1, self.corners)[nearness.argmax(axis=0)]
        if self.arms:
            ways = np.array([*rng.normal((0, np.pi), 0.3), *rng.uniform(0, 7, rng.integers(5))])[:, None]
            away = np.abs((_ANGLES - ways + np.pi) % (2 * np.pi) - np.pi)
            arms = rng.uniform(0.2, 1, ways.shape) * np.exp(-away / rng.uniform(0.12, 0.4, ways.shape))
            outline += self.arms * arms.max(axis=0)
        return outline.astype(np.float32), facets.astype(np.float32)


def species(rng: Rng, kind: str) -> Species:
    if kind == "disc":
        return Species(1 + sometimes(rng, 0.4, 0, 0.15), wobble=sometimes(rng, 0.4, 0, 0.03))
    if kind == "oval":
        stretch, wobble = between(rng, 1.1, 2.0), between(rng, 0.02, 0.13)
        return Species(stretch, 0, wobble, sometimes(rng, 0.4, 0, 0.03), bend=sometimes(rng, 0.5, 0, 0.2))
    if kind == "spindle":
        return Species(between(rng, 1.8, 4.5), wobble=between(rng, 0.02, 0.15), bend=sometimes(rng, 0.6, 0, 0.2))
    if kind == "rod":
        ends, bend = int(rng.choice((0, 0, 4, 6))), sometimes(rng, 0.3, 0, 0.25)
        return Species(1, between(rng, 0.6, 6), 0.01, sometimes(rng, 0.3, 0, 0.02), ends, 0, 6, bend=bend)
    if kind == "crystal":
        corners, irregular = int(rng.choice((3, 4, 4, 4, 5, 6, 6, 8))), sometimes(rng, 0.5, 0.2, 1)
        return Species(1 + sometimes(rng, 0.4, 0, 0.8), 0, 0.01, 0, corners, irregular, between(rng, 4, 40))
    if kind == "lump":
        corners = int(rng.choice((0, 0, 5, 7)))
        return Species(between(rng, 1, 1.6), 0, between(rng, 0.05, 0.2), between(rng, 0.015, 0.08), corners, 1)
    arms, bend = between(rng, 0.6, 3), rng.uniform(0, 0.15)
    return Species(between(rng, 1.1, 3), 0, 0.12, between(rng, 0.02, 0.07), arms=arms, bend=bend)
