"""MOHART's toy domains, after Fuchs et al. (2019): four discs in a box that push and pull each other.

The paper gives no constants. Ours make a held box score about what it reports, 0.34, one frame ahead.
"""

import numpy as np

from objectwise.data.example import Example, Rng

FRAMES, SIDE, DISCS, RADIUS = 16, 64, 4, 4.0
RANDOMNESS = (0, 25, 50, 75)  # Per cent, in the splits that have less than 100.
_COLOURS = np.array([(255, 70, 50), (60, 130, 255)], np.float32)
_SUBSTEPS = 4
_TOP_SPEED = 5.0


def accelerations(places: np.ndarray, signs: np.ndarray, power: float) -> np.ndarray:
    """Discs [K,2] of the same sign repel and the others attract, by the distance to the minus `power`."""
    gaps = places[:, None] - places
    distances = np.linalg.norm(gaps, axis=-1, keepdims=True) + np.eye(len(places))[..., None]
    return np.sum(np.outer(signs, signs)[..., None] * gaps / distances ** (1 + power), axis=1)


def _collide(places: np.ndarray, velocities: np.ndarray) -> None:
    gaps = places[:, None] - places
    for first, second in zip(*np.nonzero(np.triu(np.square(gaps).sum(axis=-1) < 4 * RADIUS**2, 1)), strict=True):
        normal = gaps[first, second] / (np.linalg.norm(gaps[first, second]) + 1e-9)
        push = min((velocities[first] - velocities[second]) @ normal, 0) * normal
        velocities[first] -= push
        velocities[second] += push
    velocities[(places < RADIUS) & (velocities < 0) | (places > SIDE - RADIUS) & (velocities > 0)] *= -1


def clip(rng: Rng, randomness: float | None = 1.0) -> Example:
    """Each disc draws its colour anew with probability `randomness` in each frame. With None, all are red and repel."""
    places = SIDE * (
        np.array([(1, 1), (1, 3), (3, 1), (3, 3)])[rng.permutation(DISCS)] / 4 + rng.uniform(-0.16, 0.16, (DISCS, 2))
    )
    strength, power = (4.0, 1.0) if randomness is None else (9.0, 0.5)
    velocities, kinds = rng.normal(0, 1, (DISCS, 2)), rng.integers(2, size=DISCS) * (randomness is not None)
    paths, colours = [], []
    for _ in range(FRAMES):
        kinds = np.where(rng.random(DISCS) < (randomness or 0), rng.integers(2, size=DISCS), kinds)
        paths.append(places)
        colours.append(_COLOURS[kinds])
        velocities = velocities + strength * accelerations(places, 2 * kinds - 1, power)
        velocities /= np.maximum(np.linalg.norm(velocities, axis=-1, keepdims=True) / _TOP_SPEED, 1)
        for _ in range(_SUBSTEPS):
            places = places + velocities / _SUBSTEPS
            _collide(places, velocities)
    centres = np.array(paths, np.float32)
    across, down = (np.square(np.arange(SIDE, dtype=np.float32) + 0.5 - centres[..., axis, None]) for axis in (0, 1))
    cover = np.clip(RADIUS + 0.5 - np.sqrt(down[..., None] + across[..., None, :]), 0, 1).reshape(FRAMES, DISCS, -1)
    frames = np.minimum(cover.swapaxes(1, 2) @ np.array(colours), 255).astype(np.uint8).reshape(FRAMES, SIDE, SIDE, 3)
    return {"frames": frames, "boxes": np.concatenate([centres - RADIUS, np.full_like(centres, 2 * RADIUS)], axis=-1)}
