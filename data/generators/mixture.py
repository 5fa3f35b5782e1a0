"""Numbers from the Gaussian mixture of Le et al. (2019): 20 clusters, 10 apart, whose weights rise linearly."""

from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Example

MEANS = 10.0 * np.arange(20)
DEVIATION = 5.0
WEIGHTS = (np.arange(20) + 5) / 290


def values(rng: np.random.Generator, count: int) -> Iterator[Example]:
    """Yields `value` [1], with the true `prior` and `posterior` over the clusters."""
    drawn = rng.normal(rng.choice(MEANS, count, p=WEIGHTS), DEVIATION).astype(np.float32)[:, None]
    joints = WEIGHTS * np.exp(-0.5 * ((drawn - MEANS) / DEVIATION) ** 2)
    for value, posterior in zip(drawn, joints / joints.sum(axis=1, keepdims=True), strict=True):
        yield {"value": value, "prior": WEIGHTS, "posterior": posterior}
