"""The constellations of Kosiorek et al. (2019): two squares and a triangle, each there or not, as one set of points."""

import numpy as np

from objectwise.data.example import Example, Rng

_SQUARE = [(1, 1), (1, 3), (3, 1), (3, 3)]
_CORNERS = np.array([*_SQUARE, *_SQUARE, (1, 2), (3, 1), (3, 3)], float)
_OWNERS = np.repeat([0, 1, 2], [4, 4, 3])
_LOWEST, _HIGHEST = -12.0, 28.25  # No point lies outside these.
_NOISE = 0.01  # A tenth of the smallest square's side.


def scene(rng: Rng) -> Example:
    """Returns `points` [11,2] within ±1, their `presence`, and `groups`, which is -1 for an absent point."""
    kept, angles, scales = rng.random(3) < 0.5, rng.uniform(-np.pi / 2, np.pi / 2, 3), rng.uniform(1, 4, 3)
    turned = (_CORNERS @ [1, 1j]) * (scales * np.exp(1j * angles))[_OWNERS]
    points = np.stack([turned.real, turned.imag], axis=1) + (rng.uniform(0, 24, (3, 2)) / scales[:, None])[_OWNERS]
    points, order, present = 2 * (points - _LOWEST) / (_HIGHEST - _LOWEST) - 1, rng.permutation(11), kept[_OWNERS]
    return {
        "points": (points * present[:, None]).astype(np.float32)[order],
        "presence": present.astype(np.float32)[order],
        "groups": np.where(present, _OWNERS, -1).astype(np.int32)[order],
    }


def noisy_scene(rng: Rng) -> Example:
    """A `scene` with Gaussian noise on each coordinate."""
    drawn = scene(rng)
    noise = rng.normal(0, _NOISE, drawn["points"].shape) * drawn["presence"][:, None]
    return drawn | {"points": (drawn["points"] + noise).astype(np.float32)}
