"""Scores of what latent vectors say about the factors that made an image."""

import numpy as np
from sklearn import linear_model, pipeline, preprocessing


def linear_probe(latents: np.ndarray, targets: np.ndarray) -> float:
    """Fits a linear read-out on the first half of latents [N,D], and scores it on the second.

    Returns:
        The accuracy for integer `targets` [N], and R² for floats [N] or [N,M].

    >>> latents = np.random.default_rng(0).normal(size=(200, 3))
    >>> round(linear_probe(latents, 2 * latents[:, 0] - latents[:, 2]), 3)
    1.0
    """
    latents = np.asarray(latents, float)
    half, classes = len(latents) // 2, targets.dtype.kind in "iub"
    if half < 2 or len(targets) != len(latents):
        raise ValueError(f"A probe needs 4 latents or more with a target each, not {len(latents)} and {len(targets)}.")
    if classes and len(np.unique(targets[:half])) == 1:
        return float(np.mean(targets[half:] == targets[0]))
    reader = linear_model.LogisticRegression(C=100, max_iter=5000) if classes else linear_model.Ridge(1e-3)
    fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), reader).fit(latents[:half], targets[:half])
    return float(fitted.score(latents[half:], targets[half:]))


def disentanglement(
    latents: np.ndarray, factors: np.ndarray, pairs: int = 64, votes: int = 2000, seed: int = 0
) -> float:
    """The β-VAE metric (Higgins et al., 2017): how well a linear classifier tells which factor was held fixed.

    Each of its inputs is the mean absolute difference of the latents over `pairs` of examples that share one factor.
    It learns from `votes` inputs from the first half of the examples, and is scored on as many from the second.

    Args:
        latents: [N,D].
        factors: [N,F], each with few values, and independent of the others.
    """
    rng = np.random.default_rng(seed)
    held = rng.integers(factors.shape[1], size=(2, votes))
    halves = zip(np.array_split(latents, 2), np.array_split(factors, 2), held, strict=True)
    return linear_probe(np.concatenate([_differences(*half, pairs, rng) for half in halves]), held.ravel())


def _differences(
    latents: np.ndarray, factors: np.ndarray, held: np.ndarray, pairs: int, rng: np.random.Generator
) -> np.ndarray:
    differences = np.zeros((len(held), latents.shape[1]))
    for index, values in enumerate(factors.T):
        order = np.argsort(values, kind="stable")
        starts, ends = (np.searchsorted(values[order], values[order], side) for side in ("left", "right"))
        if not (paired := np.flatnonzero(ends - starts > 1)).size:
            raise ValueError(f"No two examples share a value of factor {index}. Give more, or round it.")
        first = rng.choice(paired, (np.sum(held == index), pairs))
        start, size = starts[first], (ends - starts)[first]
        second = start + (first - start + rng.integers(1, size)) % size  # Another example with the same value.
        differences[held == index] = abs(latents[order[first]] - latents[order[second]]).mean(axis=1)
    return differences
