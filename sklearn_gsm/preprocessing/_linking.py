"""Edges for a table that has none."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from sklearn_gsm.ops import cosine_neighbors
from sklearn_gsm.preprocessing._scaling import ROW_LENGTH
from sklearn_gsm.utils import Matrix, as_csr, stack_rows


def distinct_rows(features: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and for every row the number of its set.

    The sets are sorted by content, so that the table's order breaks no tie among neighbours.
    """
    codes, keys = pd.factorize(np.array(row_keys(features), dtype=object))
    order = np.argsort(keys)
    return np.unique(codes, return_index=True)[1][order], np.argsort(order)[codes]


def link_rows(
    features: Matrix, counts: np.ndarray, k: int, device: torch.device
) -> sparse.csr_array:
    """Join each row and its k most similar rows; the r-th of them weighs ``1 / r``.

    The rows are distinct, and each stands for ``counts`` equal ones. Its own copies take the first
    ranks, as a self-loop. An entry is the mean over the copies of a row of what they gather.
    """
    neighbors = cosine_neighbors(_lifted(features), k, device=device)
    neighbors = np.column_stack([np.arange(len(counts), dtype=np.int32), neighbors])
    sizes = counts[neighbors]
    sizes[:, 0] -= 1
    edges = _ranked_edges(neighbors, sizes, k, len(counts))
    copies = sparse.diags_array(counts.astype(np.float32))
    returned = copies.power(-1) @ edges.T @ copies if counts.max() > 1 else edges.T
    return as_csr(edges.maximum(returned), np.float32)


def attach_rows(
    features: Matrix,
    counts: np.ndarray,
    adjacency: sparse.csr_array,
    new: Matrix,
    k: int,
    device: torch.device,
) -> tuple[Matrix, sparse.csr_array]:
    """Let new rows gather from the linked ones. None gathers from them, so none affects another."""
    n_linked, grown = features.shape[0], stack_rows(features, new)
    size = grown.shape[0]
    rows = np.arange(n_linked, size)
    neighbors = cosine_neighbors(
        _lifted(grown), k, rows, n_searched=n_linked, device=device, dtype=torch.float64
    )
    attached = _ranked_edges(neighbors, counts[neighbors], k, n_linked)
    edges = sparse.vstack([adjacency, attached], format="csr")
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


def _ranked_edges(
    neighbors: np.ndarray, sizes: np.ndarray, k: int, n_columns: int
) -> sparse.csr_array:
    """Each neighbour takes the next ``sizes`` ranks r up to k, and the sum of their ``1 / r``."""
    n_rows, width = neighbors.shape
    harmonic = np.pad(np.cumsum(1 / np.arange(1, k + 1)), (1, 0))
    weights = np.diff(harmonic[sizes.cumsum(axis=1).clip(max=k)], axis=1, prepend=0)
    parts = (weights.ravel(), neighbors.ravel(), np.arange(n_rows + 1) * width)
    return as_csr(sparse.csr_array(parts, shape=(n_rows, n_columns)), np.float32)
