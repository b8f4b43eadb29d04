"""Nearest neighbours by cosine similarity, in blocks of bounded memory."""

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.ops._approximate import approximate_neighbors
from sklearn_gsm.ops._sparse import CPU, to_operand, to_tensor
from sklearn_gsm.utils import Features, cached, in_memory, squared_norms, thresholds, to_dense

_BLOCK_ENTRIES = 2**22
_K_STEP = 32


def cosine_neighbors(
    points: Features,
    k: int,
    rows: np.ndarray | None = None,
    *,
    exact: bool | None = None,
    n_searched: int | None = None,
    like: Tensor | None = None,
    device: torch.device = CPU,
    dtype: torch.dtype = torch.float32,
) -> np.ndarray:
    """Find the most similar other rows.

    Parameters
    ----------
    points : array or CSR array of shape (n_points, n_features)
    k : int
        Neighbours a row; lowered if there are too few other rows.
    rows : array of int or None
        The rows whose neighbours are wanted; all by default.
    exact : bool or None
        False uses an approximate index. None is exact up to 50,000 searched rows, or a million
        on a GPU.
    n_searched : int or None
        Only the first so many rows can be neighbours; all by default.
    like : Tensor or None
        A tensor whose device and type are used in place of the next two.
    device : torch.device, default=the CPU
    dtype : torch.dtype, default=torch.float32
        Where the products are computed, and in which type.

    Returns
    -------
    neighbors : ndarray of shape (len(rows), k)
        The most similar first. A row is never its own neighbour.
    """
    device, dtype = (torch.device(device), dtype) if like is None else (like.device, like.dtype)
    rows = np.arange(points.shape[0]) if rows is None else np.asarray(rows)
    n_searched = points.shape[0] if n_searched is None else n_searched
    if exact is None:
        on_gpu = device.type == "cuda"
        limit = thresholds.MAX_EXACT_SEARCH_ON_GPU if on_gpu else thresholds.MAX_EXACT_SEARCH
        exact = n_searched <= limit
    # One search serves all the usual values of k, and breaks ties alike for them.
    generous = min(-(-k // _K_STEP) * _K_STEP, n_searched - 1)
    if not len(rows):
        return np.empty((0, min(k, generous)), dtype=np.int32)
    return find_neighbors(points, generous, rows, n_searched, exact, device, dtype)[:, :k]


@cached
def find_neighbors(
    points: Features,
    k: int,
    rows: np.ndarray,
    n_searched: int,
    exact: bool,
    device: torch.device,
    dtype: torch.dtype,
) -> np.ndarray:
    """``cosine_neighbors`` with its defaults filled in, which makes it a cache key."""
    if not exact:
        return approximate_neighbors(points, k, rows, n_searched)
    points = in_memory(points)
    searched = points if n_searched == points.shape[0] else points[:n_searched]
    found = np.empty((len(rows), k), dtype=np.int32)
    operand = to_operand(searched, device, dtype)
    inverse_norms = (
        to_tensor(squared_norms(searched), device, dtype).clamp_min(1e-30).rsqrt()[:, None]
    )
    step = int(np.clip(_BLOCK_ENTRIES // max(searched.shape), 32, 256)) * (
        1 + 7 * inverse_norms.is_cuda
    )
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        products = operand @ to_tensor(to_dense(points[block].T), device, dtype)
        # Rounding makes float64 ties equal, whichever other rows are in the block.
        similarity = products.mul_(inverse_norms).float()
        own = np.flatnonzero(block < n_searched)
        similarity[torch.from_numpy(block[own]), torch.from_numpy(own)] = -torch.inf
        found[start : start + step] = _largest_rows(similarity, k).cpu().numpy()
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
