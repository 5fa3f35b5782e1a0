"""A vehicle that comes to a crossroads, and goes on, left or right, after Yuan and Kitani (2020).

A scene has its two `past` positions, its three `future` ones, its `route`, and the `obstacles` [28,28,1] in the square
of side 4 about it. The roads are 2 wide and meet at 0, and y points down.
"""

import numpy as np

from objectwise.data.example import Example, Rng

SIZES = {"train": 1_100, "validation": 1_000, "test": 1_000}
_START, _SPEED, _NOISE = (0.0, 1.5), 0.5, 0.02
_TURNS = np.radians([0.0, -30.0, 30.0])  # In each step of each route.
_CELLS = ((np.arange(28) + 0.5) / 28 - 0.5) * 4


def scene(rng: Rng, chances: tuple[float, float, float]) -> Example:
    route = rng.choice(3, p=chances)
    headings = _TURNS[route] * np.array([0, 0, 1, 2, 3])
    steps = _SPEED * np.stack([np.sin(headings), -np.cos(headings)], axis=-1) + rng.normal(0, _NOISE, (5, 2))
    places = (_START + np.cumsum(steps, axis=0)).astype(np.float32)
    across, down = (abs(middle + _CELLS) > 1 for middle in places[1])
    obstacles = (down[:, None] & across)[..., None].astype(np.float32)
    return {"past": places[:2], "future": places[2:], "obstacles": obstacles, "route": np.array(route, np.int32)}
