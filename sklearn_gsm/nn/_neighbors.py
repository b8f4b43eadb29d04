"""Nearest neighbours by cosine similarity, in blocks of bounded memory."""

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix, squared_norms, to_dense
from sklearn_gsm.nn._sparse import to_operand, to_tensor

_BLOCK_ENTRIES = 2**22


def cosine_neighbors(
    points: Matrix,
    k: int,
    rows: np.ndarray | None = None,
    *,
    n_searched: int | None = None,
    like: Tensor | None = None,
) -> np.ndarray:
    """Find the most similar other rows, exactly.

    Parameters
    ----------
    points : array or CSR array of shape (n_points, n_features)
    k : int
        Neighbours a row; lowered if there are too few other rows.
    rows : array of int or None
        The rows whose neighbours are wanted; all by default.
    n_searched : int or None
        Only the first so many rows can be neighbours; all by default.
    like : Tensor or None
        Gives the device and the type of the products; float32 on the CPU by default.

    Returns
    -------
    neighbors : ndarray of shape (len(rows), k)
        The most similar first. A row is never its own neighbour.
    """
    like = torch.empty(0).float() if like is None else like
    rows = np.arange(points.shape[0]) if rows is None else np.asarray(rows)
    searched = points if n_searched is None else points[:n_searched]
    n_searched = searched.shape[0]
    found = np.empty((len(rows), min(k, n_searched - 1)), dtype=np.int32)
    operand = to_operand(searched, like)
    inverse_norms = to_tensor(squared_norms(searched), like).clamp_min(1e-30).rsqrt()[:, None]
    step = int(np.clip(_BLOCK_ENTRIES // max(searched.shape), 32, 256))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        products = operand @ to_tensor(to_dense(points[block].T), like)
        # Rounding makes float64 ties equal, whichever other rows are in the block.
        similarity = products.mul_(inverse_norms).float()
        own = np.flatnonzero(block < n_searched)
        similarity[block[own], own] = -torch.inf
        found[start : start + step] = _largest_rows(similarity, found.shape[1]).cpu().numpy()
    return found


def _largest_rows(values: Tensor, k: int) -> Tensor:
    """For each column, the rows of its k largest values.

    They lie in the k groups with the largest maxima, and maxima are far cheaper than ``topk``.
    """
    height, width = values.shape
    size = max(1, int((height / max(k, 1)) ** 0.5))
    n_groups = height // size
    maxima = values[: n_groups * size].view(size, n_groups, width).amax(0)
    groups = maxima.T.topk(k).indices
    steps = torch.arange(size, device=values.device) * n_groups
    ungrouped = torch.arange(n_groups * size, height, device=values.device).expand(width, -1)
    candidates = torch.cat([(groups[:, :, None] + steps).flatten(1), ungrouped], 1)
    return candidates.gather(1, values.T.gather(1, candidates).topk(k).indices)
