"""PageRank by power iteration."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from sklearn_gsm.graph._adjacency import check_adjacency
from sklearn_gsm.utils import as_native, check_order, column_labels, row_names

_TOLERANCE = 1e-10
_MAX_STEPS = 10_000


def pagerank(adjacency: Any, damping: float = 0.85, personalization: Any = None) -> np.ndarray:
    """The share of its time that a random walk spends at each node.

    Parameters
    ----------
    adjacency : matrix of shape (n_nodes, n_nodes)
        The walk steps from i to j in proportion to ``adjacency[i, j]``.
    damping : float, default=0.85
        The chance of following an edge; otherwise the walk restarts, as it does at a node without
        outgoing edges. 1 gives the simplified PageRank.
    personalization : array of shape (n_nodes,) or None, default=None
        The weights of the nodes where the walk restarts; equal by default.

    Returns
    -------
    ranks : ndarray of shape (n_nodes,)
        They sum to 1.

    Raises
    ------
    RuntimeError
        If the ranks do not settle, as can happen with ``damping=1``.

    Examples
    --------
    >>> links = [[0, 1, 1, 1], [1, 0, 0, 1], [1, 0, 0, 0], [0, 1, 1, 0]]
    >>> pagerank(links, damping=1).round(3)
    array([0.333, 0.222, 0.222, 0.222])
    """
    check_scalar(damping, "damping", Real, min_val=0, max_val=1)
    matrix = check_adjacency(adjacency).astype(np.float64)
    n_nodes = matrix.shape[0]
    if not n_nodes:
        return np.zeros(0)
    if isinstance(personalization, dict):
        raise TypeError("personalization must be an array with a weight for each node, not a dict.")
    restart = np.asarray(
        np.ones(n_nodes) if personalization is None else as_native(personalization), float
    )
    if restart.shape != (n_nodes,) or not (0 < restart.sum() < np.inf and restart.min() >= 0):
        raise ValueError(
            f"personalization needs one finite weight for each of the {n_nodes} nodes, none "
            f"negative and not all zero; got shape {restart.shape}."
        )
    names, fix = [row_names(adjacency), column_labels(adjacency)], "Use .loc[adjacency.index]."
    check_order(row_names(personalization), names, "personalization", fix)
    restart = restart / restart.sum()
    outflow = matrix.sum(axis=1)
    share = np.divide(damping, outflow, out=np.zeros(n_nodes), where=outflow > 0)
    inflow, ranks = matrix.T, np.full(n_nodes, 1 / n_nodes)
    for _ in range(_MAX_STEPS):
        previous, ranks = ranks, inflow @ (ranks * share)
        ranks += max(1 - ranks.sum(), 0) * restart
        if np.abs(ranks - previous).sum() < _TOLERANCE:
            return ranks
    raise RuntimeError(
        f"PageRank did not converge in {_MAX_STEPS} steps: the walk may go round in a cycle. "
        f"Use a damping below {damping}."
    )
