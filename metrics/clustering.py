"""How well vectors that were learned without labels tell classes apart: the scores of Kosiorek et al. (2019)."""

import warnings

import numpy as np
from sklearn import cluster, exceptions, linear_model, metrics, model_selection, pipeline, preprocessing

from objectwise.metrics.classes import matched_count

_FOLDS = 5
_MOST_SILHOUETTES = 5000  # Their cost grows with the square of the number of vectors.


def k_means(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the clusters [N] of vectors [N,K], numbered from the largest, and distances [N] from the centres."""
    count = min(count, len(np.unique(vectors, axis=0)))
    distances = cluster.KMeans(count, n_init=10, random_state=0).fit_transform(vectors.astype(np.float64))
    nearest = distances.argmin(axis=1)
    return np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest], distances.min(axis=1)


def silhouette(vectors: np.ndarray, count: int) -> float:
    """Returns how well `k_means` clusters vectors [N,K], from -1 to 1, with no labels. It is 0 without two clusters.

    Reference: Rousseeuw, "Silhouettes", 1987.
    """
    vectors = vectors[:: -(-len(vectors) // _MOST_SILHOUETTES)]
    clusters, _ = k_means(vectors, count)
    return float(metrics.silhouette_score(vectors, clusters)) if 1 <= clusters.max() < len(vectors) - 1 else 0.0


def accuracies(vectors: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Scores vectors [N,K] of presence against at least two classes [N].

    Returns:
        `max_act`: each entry is named by the example in which it is largest, and each example by its largest entry.
        `clust_nn`: each k-means cluster, of one for each class, is named by the example nearest its centre.
        `lin_match`: the clusters are matched to the classes, one to one.
        `lin_pred`: a linear classifier names each fifth of the examples, after training on the rest.

    Example:
        >>> set(accuracies(np.eye(2).repeat(5, axis=0), np.repeat([3, 7], 5)).values())
        {1.0}
    """
    clusters, distances = k_means(vectors, len(np.unique(truth)))
    typical = np.array([np.where(clusters == index, distances, np.inf).argmin() for index in range(clusters.max() + 1)])
    return {
        "max_act": float(np.mean(truth[vectors.argmax(axis=0)][vectors.argmax(axis=1)] == truth)),
        "clust_nn": float(np.mean(truth[typical][clusters] == truth)),
        "lin_match": matched_count(truth, clusters) / len(truth),
        "lin_pred": float(np.mean(_predicted(vectors.astype(np.float64), truth) == truth)),
    }


def _predicted(vectors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    found = truth.copy()
    for known, asked in model_selection.KFold(min(_FOLDS, len(truth)), shuffle=True, random_state=0).split(vectors):
        if len(np.unique(truth[known])) == 1:
            found[asked] = truth[known[0]]
            continue
        model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression(max_iter=500))
        with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
            found[asked] = model.fit(vectors[known], truth[known]).predict(vectors[asked])
    return found
