"""Edges for a table that has none."""

import numpy as np
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix, stack_rows
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.preprocessing._scaling import ROW_LENGTH


def link_rows(features: Matrix, k: int, like: Tensor) -> sparse.csr_array:
    """Join each row and its k most similar rows; the r-th of them weighs ``1 / r``."""
    edges = _ranked_edges(cosine_neighbors(_lifted(features), k, like=like), features.shape[0])
    return edges.maximum(edges.T)


def attach_rows(
    features: Matrix, adjacency: sparse.csr_array, new: Matrix, k: int, like: Tensor
) -> tuple[Matrix, sparse.csr_array]:
    """Let new rows gather from the linked ones. None gathers from them, so none affects another."""
    n_linked, grown = features.shape[0], stack_rows(features, new)
    size = grown.shape[0]
    rows = np.arange(n_linked, size)
    neighbors = cosine_neighbors(_lifted(grown), k, rows, n_searched=n_linked, like=like)
    edges = sparse.vstack([adjacency, _ranked_edges(neighbors, n_linked)], format="csr")
    edges.resize((size, size))
    return grown, edges


def row_keys(features: Matrix) -> list[bytes]:
    """Equal for equal rows."""
    if isinstance(features, np.ndarray):
        return [row.tobytes() for row in features + 0.0]  # -0.0 becomes 0.0
    rows = zip(features.indptr[:-1], features.indptr[1:], strict=True)
    columns = features.indices.astype(np.int32)
    return [
        columns[start:end].tobytes() + features.data[start:end].tobytes() for start, end in rows
    ]


def _lifted(features: Matrix) -> Matrix:
    """With a constant column added, the cosine of centred rows also sees their length."""
    if sparse.issparse(features):
        return features
    return np.column_stack([features, np.full(len(features), ROW_LENGTH, features.dtype)])


def _ranked_edges(neighbors: np.ndarray, n_columns: int) -> sparse.csr_array:
    n_rows, k = neighbors.shape
    weights = np.tile(1 / np.arange(1, k + 1, dtype=np.float32), n_rows)
    parts = (weights, neighbors.ravel(), np.arange(n_rows + 1, dtype=np.int32) * k)
    return sparse.csr_array(parts, shape=(n_rows, n_columns)).sorted_indices()
