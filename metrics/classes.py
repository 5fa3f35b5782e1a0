"""Scores of class labels, and of clusters against them."""

import numpy as np


def missed_share(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Returns the share of an image's n true classes that are not among its n likeliest. Both are [classes].

    Example:
        >>> missed_share(np.array([0.5, 0.5, 0]), np.array([0.6, 0.1, 0.3]))
        0.5
    """
    likeliest = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(truth)]
    return float(np.mean(truth[likeliest] == 0))
