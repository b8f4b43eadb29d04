"""Which nodes may read the labels: those that lie as near to one as the held-out labels did."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold, Labels

_MAX_HOPS, _SHARE = 8, 0.98


def find_reach(edges: sparse.csr_array, fold: Fold, labels: Labels) -> np.ndarray:
    """A mask of the nodes. Further out, nothing has shown what the labels are worth."""
    held_out = fold.held_out.rows[np.diff(edges.indptr)[fold.held_out.rows] > 0]
    for n_hops, is_near in enumerate(_rings(edges, fold.train.rows)):
        if n_hops >= 2 and is_near[held_out].sum() >= _SHARE * len(held_out):
            return next(islice(_rings(edges, labels.rows), n_hops, None))
    return np.ones(edges.shape[0], dtype=bool)


def is_in_reach(reach: np.ndarray, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
    """Whether each row is, or is linked with, a fitted node in ``reach``, or has no edge at all.

    If held-out labels were out of reach too, a row with a new key is like one of those.
    """
    is_near, edges = graph.from_fitted(reach), graph.edges.both_ways[rows]
    is_near[graph.n_rows :] |= reach.all()
    return is_near[rows] | (edges @ is_near.astype(np.float32) > 0) | (np.diff(edges.indptr) == 0)


def _rings(edges: sparse.csr_array, sources: np.ndarray) -> Iterator[np.ndarray]:
    """The masks of the nodes within 0, 1, 2 and more hops of the sources."""
    is_near = np.zeros(edges.shape[0], dtype=bool)
    is_near[sources] = True
    for _ in range(_MAX_HOPS + 1):
        yield is_near
        is_near = is_near | (edges @ is_near.astype(np.float32) > 0)
