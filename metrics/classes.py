"""Scores of class labels, and of clusters against them."""

import numpy as np
from scipy import optimize
from sklearn.metrics.cluster import contingency_matrix


def missed_share(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Returns the share of an image's n true classes that are not among its n likeliest. Both are [classes].

    Example:
        >>> missed_share(np.array([0.5, 0.5, 0]), np.array([0.6, 0.1, 0.3]))
        0.5
    """
    likeliest = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(truth)]
    return float(np.mean(truth[likeliest] == 0))


def matched_count(truth: np.ndarray, clusters: np.ndarray) -> int:
    """Returns how many are right when each cluster is given a class of its own, in the best way. Both are [N].

    Example:
        >>> matched_count(np.array([0, 0, 1, 1]), np.array([5, 5, 5, 2]))
        3
    """
    table = contingency_matrix(truth, clusters)
    return int(table[optimize.linear_sum_assignment(table, maximize=True)].sum())
