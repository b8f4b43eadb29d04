"""k-medoids on a sample of the nodes."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances

from sklearn_gsm.utils import Matrix, to_dense

_MAX_ROUNDS = 20


def sample_for_medoids(n_nodes: int, n_medoids: int, rng: np.random.Generator) -> np.ndarray:
    """The nodes among which to look, so that clustering costs the same on any graph."""
    size = min(n_nodes, max(500, min(10 * n_medoids, 4000)))
    return np.sort(rng.choice(n_nodes, size, replace=False))


def choose_medoids(
    points: Matrix, n_medoids: int, rng: np.random.Generator, clusterer: Any = None
) -> np.ndarray:
    """The rows of ``points`` that represent the rest best, by Euclidean distance.

    It compares all pairs, so give it a sample. ``clusterer`` replaces the built-in method; it is
    cloned, and its ``n_clusters`` is set to ``n_medoids``.
    """
    if n_medoids >= points.shape[0]:
        return np.arange(points.shape[0])
    if clusterer is not None:
        return _from_clusterer(clusterer, to_dense(points), n_medoids, rng)
    distances = euclidean_distances(points)
    medoids = _spread_out(distances, n_medoids, rng)
    for _ in range(_MAX_ROUNDS):
        cluster = distances[medoids].argmin(axis=0)
        cluster[medoids] = np.arange(n_medoids)  # Identical rows must not empty a cluster.
        groups = np.split(np.argsort(cluster, kind="stable"), np.bincount(cluster).cumsum()[:-1])
        centers = [rows[distances[rows[:, None], rows].sum(axis=0).argmin()] for rows in groups]
        previous, medoids = medoids, np.array(centers)
        if np.array_equal(previous, medoids):
            break
    return np.sort(medoids)


def _spread_out(distances: np.ndarray, n_medoids: int, rng: np.random.Generator) -> np.ndarray:
    """Add, one at a time, the row out of a random few that lowers the total distance most."""
    nearest = np.full(len(distances), np.inf, dtype=distances.dtype)
    free = np.ones(len(distances), dtype=bool)
    for _ in range(n_medoids):
        tried = rng.permutation(np.flatnonzero(free))[:64]
        best = tried[np.minimum(distances[tried], nearest).sum(axis=1).argmin()]
        nearest, free[best] = np.minimum(distances[best], nearest), False
    return np.flatnonzero(~free)


def _from_clusterer(
    clusterer: Any, points: np.ndarray, n_medoids: int, rng: np.random.Generator
) -> np.ndarray:
    clusterer = clone(clusterer)
    parameters = clusterer.get_params()
    if "n_clusters" in parameters:
        clusterer.set_params(n_clusters=n_medoids)
    if parameters.get("random_state", 0) is None:
        clusterer.set_params(random_state=int(rng.integers(2**31)))
    if not hasattr(clusterer.fit(points), "medoid_indices_"):
        raise TypeError(
            f"clusterer must set medoid_indices_, as scikit-learn-extra's KMedoids and CLARA do; "
            f"{type(clusterer).__name__} does not."
        )
    return np.unique(clusterer.medoid_indices_)
