"""Approximate neighbours: Faiss proposes candidates, and their exact cosines rank them."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sklearn_gsm.ops._faiss import build_index, search_index
from sklearn_gsm.utils import (
    Features,
    adding_to_cache,
    cached,
    map_rows,
    row_blocks,
    sample_size,
    squared_norms,
)

_MAX_WIDTH = 128


def approximate_neighbors(
    points: Features, k: int, rows: np.ndarray, n_searched: int
) -> np.ndarray:
    """As ``cosine_neighbors``, in time proportional to n^1.5."""
    has_new_rows = n_searched < points.shape[0]
    # New rows search the fitted ones, whose index therefore serves every later call too.
    with adding_to_cache(True) if has_new_rows else nullcontext():
        basis, index, inverse_norms = _build(points[:n_searched] if has_new_rows else points)
    queries = map_rows(lambda block: _shortened(points[block], basis), rows, _MAX_WIDTH)
    proposed = search_index(index, queries, 2 * k + 1)
    found = np.empty((len(rows), k), dtype=np.int32)
    for block in row_blocks(len(rows), 2 * k * min(points.shape[1], _MAX_WIDTH) // 8):
        candidates, own = proposed[block], rows[block, None]
        missing = (candidates < 0) | (candidates == own)
        cosines = _pair_products(points[rows[block]], points, candidates.clip(0))
        cosines = np.where(missing, -np.inf, cosines * inverse_norms[candidates])
        best = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
        # An outlier's lists can hold too few rows. The rows after it are as good as any.
        fillers = (own + 1 + np.arange(k)) % n_searched
        chosen = np.take_along_axis(candidates, best, 1)
        found[block] = np.where(np.take_along_axis(missing, best, 1), fillers, chosen)
    return found


@cached
def _build(points: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The basis that shortens rows, the index of the shortened rows, and the rows' 1 / length."""
    width = points.shape[1]
    if width > _MAX_WIDTH:
        sample = points[:: -(-points.shape[0] // sample_size(points))]
        basis = randomized_svd(normalize(sample), _MAX_WIDTH, random_state=0)[2].T
    else:
        basis = np.eye(width, width + width % 2)  # Codes take the columns in pairs.
    # A rotation gives every code an equal part of the variance.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((basis.shape[1],) * 2))[0]
    basis = (basis @ rotation).astype(np.float32)
    index = build_index(map_rows(lambda block: _shortened(block, basis), points))
    return basis, index, np.maximum(map_rows(squared_norms, points), 1e-30) ** -0.5


def _shortened(points: Any, basis: np.ndarray) -> np.ndarray:
    return normalize(points @ basis).astype(np.float32, copy=False)


def _pair_products(queries: Any, points: Features, candidates: np.ndarray) -> np.ndarray:
    """The inner product of each query with each of its candidates."""
    others = points[candidates.ravel()]
    if isinstance(others, np.ndarray):
        return (others.reshape(*candidates.shape, -1) @ queries[:, :, None])[:, :, 0]
    assert sparse.issparse(others)
    repeated = queries[np.arange(len(candidates)).repeat(candidates.shape[1])]
    return (others * repeated).sum(axis=1).reshape(candidates.shape)
