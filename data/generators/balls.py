"""Clips of balls that collide elastically in a box, after van Steenkiste et al. (2018).

A clip holds what those of `flying` do, and `collisions` [T]: whether two balls met on the way to each frame.
A ball's `shape` is 0 if it is light, and 1 if it is heavy.
"""

import itertools
import math

import numpy as np

from objectwise.data.example import IGNORED_BYTE, Example, Rng
from objectwise.data.readers.idx import Digits

SIDE = 64
FRAMES = 31
_RADII, _MASSES = (5.1, 6.4), (1.0, 6.0)
_CURTAIN_RADIUS = 7.7
_JOINT_SPEED = 3.2  # Pixels a frame: the norm of all balls' velocities together.
_SUBSTEPS = 2


def simulate(
    places: np.ndarray, velocities: np.ndarray, radii: np.ndarray, masses: np.ndarray, frames: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Takes x + iy for each ball. Returns the places and velocities [T,balls], and the `collisions`."""
    at, speed, balls = places.tolist(), velocities.tolist(), list(zip(radii.tolist(), masses.tolist(), strict=True))
    states, collisions = [(at.copy(), speed.copy())], np.zeros(frames, bool)
    for frame in range(1, frames):
        for _ in range(_SUBSTEPS):
            for i, (radius, _) in enumerate(balls):
                at[i] += speed[i] / _SUBSTEPS
                speed[i] = complex(
                    _off_walls(at[i].real, speed[i].real, radius), _off_walls(at[i].imag, speed[i].imag, radius)
                )
            for i, j in itertools.combinations(range(len(balls)), 2):
                (radius, mass), (other_radius, other_mass), gap = balls[i], balls[j], at[j] - at[i]
                if abs(gap) < radius + other_radius and (closing := ((speed[i] - speed[j]) / gap).real) > 0:
                    impulse = 2 * closing * gap / (mass + other_mass)
                    speed[i] -= other_mass * impulse
                    speed[j] += mass * impulse
                    collisions[frame] = True
        states.append((at.copy(), speed.copy()))
    return np.array(states)[:, 0], np.array(states)[:, 1], collisions


def _off_walls(place: float, speed: float, radius: float) -> float:
    return abs(speed) if place < radius else -abs(speed) if place > SIDE - radius else speed


def _apart(rng: Rng, radii: np.ndarray) -> np.ndarray:
    places: list[complex] = []
    while len(places) < len(radii):
        radius = radii[len(places)]
        place = complex(*rng.uniform(radius, SIDE - radius, 2))
        if all(abs(place - other) > radius + size for other, size in zip(places, radii, strict=False)):
            places.append(place)
    return np.array(places)


def _clip(rng: Rng, kinds: np.ndarray, radii: np.ndarray, visible: np.ndarray | bool = True) -> Example:
    velocities = rng.normal(size=len(kinds)) + 1j * rng.normal(size=len(kinds))
    velocities *= _JOINT_SPEED / math.sqrt(np.sum(abs(velocities) ** 2))
    places, _, collisions = simulate(_apart(rng, radii), velocities, radii, np.take(_MASSES, kinds), FRAMES)
    x, y, pixels = places.real.T.astype(np.float32), places.imag.T.astype(np.float32), np.arange(SIDE, dtype=np.float32)
    across, down = (np.square(pixels + 0.5 - axis[..., None]) for axis in (x, y))
    masks = across[:, :, None] < np.square(radii, dtype=np.float32)[:, None, None, None] - down[..., None]
    label = np.zeros((FRAMES, SIDE, SIDE), np.uint8)
    for number, mask in enumerate(masks & visible, 1):
        label[mask] = np.where(label[mask], IGNORED_BYTE, number)
    factors = {"shape": kinds.astype(np.int32), "x": x, "y": y, "color": np.ones((len(kinds), 1), np.float32)}
    frames = (label > 0)[..., None] * np.uint8(255)
    return {"frames": frames, "label": label, "masks": masks, "collisions": collisions} | factors


def bouncing(rng: Rng, index: int, digits: Digits, fewest: int = 4, most: int = 4) -> Example:
    kinds = rng.integers(2, size=rng.integers(fewest, most + 1))
    return _clip(rng, kinds, np.take(_RADII, kinds))


def behind_curtain(rng: Rng, index: int, digits: Digits) -> Example:
    """Three equal balls, and a black rectangle that hides what is behind it."""
    size = rng.integers(16, 29, size=2)
    (top, left), visible = rng.integers(SIDE - size + 1), np.ones((SIDE, SIDE), bool)
    visible[top : top + size[0], left : left + size[1]] = False
    return _clip(rng, np.zeros(3, int), np.full(3, _CURTAIN_RADIUS), visible)
