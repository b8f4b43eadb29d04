"""Approximate neighbours: Faiss proposes candidates, and their exact cosines rank them."""

import os
import pickle
import subprocess
import sys
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sklearn_gsm.graph._arrays import squared_norms
from sklearn_gsm.graph._blocks import Features, map_rows, row_blocks, spread_sample
from sklearn_gsm.graph._cache import cached
from sklearn_gsm.nn import _faiss_worker

_MAX_WIDTH = 128


def approximate_neighbors(
    points: Features, k: int, rows: np.ndarray, n_searched: int
) -> np.ndarray:
    """As ``cosine_neighbors``, in time proportional to n^1.5."""
    searched = points if n_searched == points.shape[0] else points[:n_searched]
    basis, index, inverse_norms = _build(searched)
    queries = map_rows(lambda block: _shortened(points[block], basis), rows, _MAX_WIDTH)
    proposed = _ask_faiss("search", index, queries, 2 * k + 1)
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
    width = points.shape[1]
    if width > _MAX_WIDTH:
        basis = randomized_svd(normalize(spread_sample(points)), _MAX_WIDTH, random_state=0)[2].T
    else:
        basis = np.eye(width, width + width % 2)  # Codes take the columns in pairs.
    # A rotation gives every code an equal part of the variance.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((basis.shape[1],) * 2))[0]
    basis = (basis @ rotation).astype(np.float32)
    index = _ask_faiss("build", map_rows(lambda block: _shortened(block, basis), points))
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


def _ask_faiss(name: str, *arguments: Any) -> np.ndarray:
    answer = subprocess.run(
        [sys.executable, "-P", _faiss_worker.__file__],
        input=pickle.dumps((name, arguments), 5),
        capture_output=True,
        env=os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())},
    )
    if answer.returncode:
        raise RuntimeError(
            f"The neighbour search in Faiss ended with status {answer.returncode}. Check that "
            f"faiss-cpu is installed and memory is free.\n{answer.stderr.decode(errors='replace')}"
        )
    return pickle.loads(answer.stdout)
