"""The matrices that layers multiply by. Row i always gathers from its own entries."""

import numpy as np
from scipy import sparse


def with_self_loops(
    adjacency: sparse.csr_array, weight: float | np.ndarray = 1.0, at: np.ndarray | None = None
) -> sparse.csr_array:
    """Give a loop to each node that has none. If these are some rows, ``at`` has their nodes."""
    rows = np.arange(adjacency.shape[0] + 1, dtype=np.int32)
    is_missing = (adjacency if at is None else adjacency[:, at]).diagonal() == 0
    loops = (
        (is_missing * weight).astype(adjacency.dtype),
        rows[:-1] if at is None else at.astype(np.int32),
        rows,
    )
    return adjacency + sparse.csr_array(loops, shape=adjacency.shape)


def mean_operator(adjacency: sparse.csr_array) -> sparse.csr_array:
    """``D^-1 A``: the weighted mean of the neighbours."""
    return _rescaled(adjacency, _power(adjacency, -1.0), np.ones(adjacency.shape[1]))


def balanced_operator(
    adjacency: sparse.csr_array, reverse: sparse.csr_array | None = None
) -> sparse.csr_array:
    """``D^-1/2 A E^-1/2`` for the row sums D of ``adjacency`` and E of ``reverse`` (or D)."""
    rows = _power(adjacency, -0.5)
    return _rescaled(adjacency, rows, rows if reverse is None else _power(reverse, -0.5))


def gcn_operator(adjacency: sparse.csr_array) -> sparse.csr_array:
    """The normalisation of PyTorch Geometric's ``GCNConv``."""
    return balanced_operator(with_self_loops(adjacency))


def diffusion_operator(adjacency: sparse.csr_array, one_way: bool) -> sparse.csr_array:
    """As GCN's, but a loop weighs as much as its node's mean edge, so the unit does not matter.

    Over one-way edges GCN's entries have no bound, so those get the mean instead.
    """
    counts = np.diff(adjacency.indptr)
    mean_weight = np.where(counts > 0, adjacency.sum(axis=1) / np.maximum(counts, 1), 1.0)
    looped = with_self_loops(adjacency, mean_weight)
    return mean_operator(looped) if one_way else balanced_operator(looped)


def _power(adjacency: sparse.csr_array, exponent: float) -> np.ndarray:
    degrees = adjacency.sum(axis=1).astype(np.float64)
    return np.power(degrees, exponent, out=np.zeros_like(degrees), where=degrees > 0)


def _rescaled(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    values = matrix.data * np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    parts = (values.astype(matrix.dtype), matrix.indices, matrix.indptr)
    return sparse.csr_array(parts, shape=matrix.shape)
