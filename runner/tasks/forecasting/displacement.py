"""Scores sets of futures [B,N,T,2] against true ones [B,T,2], and gives the baseline that keeps its velocity."""

import itertools

import numpy as np
from scipy import spatial

_SPREADS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7)
_MOST_TUNED_ON = 2000
_RECENT_STEPS = 3  # That give the velocity. A box's middle jitters from one frame to the next.


def neighbours(pasts: np.ndarray, within: float) -> list[list[int]]:
    """Returns, for each example, those whose futures it is scored on."""
    flat = pasts.reshape(len(pasts), -1)
    return list(spatial.KDTree(flat).query_ball_point(flat, within)) if within else [[x] for x in range(len(flat))]


def errors(futures: np.ndarray, truths: np.ndarray, groups: list[list[int]]) -> dict[str, float]:
    """Returns the distance to the nearest of the futures: its mean over the steps, and at the last one."""
    means, finals = [], []
    for own, group in zip(futures, groups, strict=True):
        distances = np.linalg.norm(own - truths[group][:, None], axis=-1)  # [group,N,T]
        means.append(distances.mean(axis=-1).min(axis=-1).mean())
        finals.append(distances[..., -1].min(axis=-1).mean())
    return {"ade": float(np.mean(means)), "fde": float(np.mean(finals))}


def share_with_all_routes(futures: np.ndarray, truths: np.ndarray, routes: np.ndarray) -> float:
    """A future takes the route of the true one that ends nearest to it."""
    _, nearest = spatial.KDTree(truths[:, -1]).query(futures[:, :, -1])
    return float(np.mean([set(own) == set(routes) for own in routes[nearest]]))


def constant_velocity(pasts: np.ndarray, shape: tuple[int, ...], speed: float, heading: float) -> np.ndarray:
    """Returns futures of `shape`, each with its own noise in the logarithm of the speed, and in the heading."""
    places, steps = pasts @ np.array([1, 1j]), min(_RECENT_STEPS, pasts.shape[1] - 1)
    velocity = (places[:, -1] - places[:, -1 - steps]) / max(steps, 1)
    changes = np.exp(np.random.RandomState(0).standard_normal((*shape[:2], 2)) @ np.array([speed, 1j * heading]))
    paths = places[:, -1, None, None] + (velocity[:, None] * changes)[..., None] * np.arange(1, shape[2] + 1)
    return np.stack([paths.real, paths.imag], axis=-1)


def tuned_noise(pasts: np.ndarray, truths: np.ndarray, samples: int) -> tuple[float, float]:
    """Returns the spreads of speed and heading with which `constant_velocity` does best on these tracks."""
    pasts, truths = (x[:: -(-len(x) // _MOST_TUNED_ON)] for x in (pasts, truths))

    def error(spreads: tuple[float, float]) -> float:
        futures = constant_velocity(pasts, (len(pasts), samples, truths.shape[1]), *spreads)
        return np.linalg.norm(futures - truths[:, None], axis=-1).mean(axis=-1).min(axis=-1).mean()

    return min(itertools.product(_SPREADS, _SPREADS), key=error)
