"""Pairs of nodes: hidden edges, pairs without an edge, and the neighbours that a pair shares."""

import copy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar

from sklearn_gsm.graph._adjacency import undirected
from sklearn_gsm.graph._description import refuse_relations
from sklearn_gsm.graph._graph import Graph
from sklearn_gsm.graph._sides import find_sides

_BLOCK_ENTRIES = 2**20
_N_DRAWS = 10


def split_edges(
    graph: Graph, test_size: float = 0.1, *, random_state: Any = None
) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Hide some edges, in both directions, to test a link predictor on.

    Parameters
    ----------
    graph : Graph
        All its nodes count, also in a view. Self-loops are never hidden.
    test_size : float, default=0.1
        The share of the linked pairs to hide; at least one, and never all.
    random_state : int, RandomState or None, default=None
        The seed.

    Returns
    -------
    rest : Graph
        The same nodes, with the other edges.
    pairs : ndarray of shape (n_pairs, 2)
        Node ids: the hidden pairs, then as many pairs that have no edge, if there are so many.
        In a graph with two sides, such as users and items, every pair crosses them.
    y : ndarray of shape (n_pairs,)
        1 for a hidden pair, 0 for the others.
    """
    check_scalar(test_size, "test_size", Real, min_val=0, max_val=1, include_boundaries="neither")
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    rest, pairs, y, _ = hide_edges(graph, test_size, np.inf, rng)
    return rest, graph.node_ids.to_numpy()[pairs], y


def hide_edges(
    graph: Graph, share: float, at_most: float, rng: np.random.Generator
) -> tuple[Graph, np.ndarray, np.ndarray, np.ndarray]:
    """As ``split_edges``, with row numbers, and followed by the result of ``find_sides``."""
    if isinstance(graph, Graph):
        refuse_relations(graph, "Link prediction")
    if not isinstance(graph, Graph) or graph.adjacency is None:
        raise ValueError("Links need a Graph with edges: Graph(X, A), or Graph(None, A).")
    edges, sides = undirected(graph.adjacency), find_sides(graph)
    linked = sparse.triu(edges, 1, format="csr")
    if not 2 <= linked.nnz < graph.n_nodes * (graph.n_nodes - 1) // 2:
        raise ValueError(
            f"The graph links {linked.nnz:,} pair(s) of its {graph.n_nodes:,} nodes. Learning or "
            "testing links takes at least two linked pairs and one without an edge."
        )
    size = int(np.clip(min(round(share * linked.nnz), at_most), 1, linked.nnz - 1))
    hidden = np.column_stack(linked.nonzero())[rng.choice(linked.nnz, size, replace=False)]
    marks = sparse.csr_array((np.ones(size, np.float32), hidden.T), shape=linked.shape)
    rest = copy.copy(graph)
    rest.adjacency = graph.adjacency - graph.adjacency * (marks + marks.T)
    if sides.any():
        # A node that has lost all its edges keeps its side.
        rest._endpoint_counts = np.stack([sides > 0, sides < 0]).astype(int)
        hidden = np.where(sides[hidden[:, :1]] < 0, hidden[:, ::-1], hidden)
        unlinked = _unlinked_across(edges, sides, hidden, rng)
    else:
        unlinked = _unlinked_pairs(linked, size, rng)
    pairs = np.vstack([hidden, unlinked])
    return rest, pairs, (np.arange(len(pairs)) < size).astype(int), sides


def _unlinked_pairs(linked: sparse.csr_array, size: int, rng: np.random.Generator) -> np.ndarray:
    """Number the pairs above the diagonal, and draw among the numbers that no edge has."""
    starts = np.pad(np.arange(linked.shape[0] - 1, 0, -1).cumsum(), (1, 0))
    rows, columns = linked.nonzero()
    n_free = starts[-1] - linked.nnz
    places = rng.choice(n_free, min(size, n_free), replace=False)
    numbers = _skipping(starts[rows] + columns - rows - 1, places)
    rows = np.searchsorted(starts, numbers, side="right") - 1
    return np.column_stack([rows, numbers - starts[rows] + rows + 1])


def _unlinked_across(
    edges: sparse.csr_array, sides: np.ndarray, hidden: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Pairs that the hiding itself does not tell from the hidden ones.

    Where nodes have about equally many edges, one that has fewer has lost some. So each hidden
    pair's node of that side gets another partner, which has an edge left if the real one has.
    """
    degrees = np.diff(edges.indptr)
    n_left = degrees - np.bincount(hidden.ravel(), minlength=len(sides))
    side = min(
        (1, -1), key=lambda s: degrees[sides == s].var() / max(degrees[sides == s].mean(), 1)
    )
    kept, others = np.flatnonzero(sides == side), np.flatnonzero(sides == -side)
    others = others[np.argsort(n_left[others] > 0, kind="stable")]
    n_bare, shape = np.sum(n_left[others] == 0), (len(kept), len(others))
    taken = np.ravel_multi_index(edges[kept][:, others].nonzero(), shape)
    first_sides, second_sides = sides[hidden.T]
    is_across = first_sides != second_sides
    nodes, partners = hidden[is_across][:, ::side].T
    rows, is_bare, numbers = np.searchsorted(kept, nodes), n_left[partners] == 0, taken[:0]
    for _ in range(_N_DRAWS):
        columns = rng.integers(np.where(is_bare, 0, n_bare), np.where(is_bare, n_bare, shape[1]))
        drawn = np.ravel_multi_index((rows, columns), shape)
        failed = pd.Index(drawn).duplicated() | np.isin(drawn, np.append(taken, numbers))
        numbers, rows, is_bare = np.append(numbers, drawn[~failed]), rows[failed], is_bare[failed]
        if not len(rows):
            break
    n_free = shape[0] * shape[1] - len(taken) - len(numbers)
    places = rng.choice(n_free, min(len(hidden) - len(numbers), n_free), replace=False)
    numbers = np.append(numbers, _skipping(np.append(taken, numbers), places))
    rows, columns = np.unravel_index(numbers, shape)
    return np.column_stack([kept[rows], others[columns]])[:, ::side]


def _skipping(taken: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The whole numbers that stand at ``places`` once the ``taken`` ones are struck out."""
    return places + np.searchsorted(np.sort(taken) - np.arange(len(taken)), places, side="right")


def shared_neighbors(edges: sparse.csr_array, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each pair, the sum of ``weights`` over the neighbours of both.

    It walks the neighbours of the end that has fewer, so a hub costs no more than its partner.
    """
    degrees = np.diff(edges.indptr)[pairs]
    small, large = np.where(degrees[:, :1] <= degrees[:, 1:], pairs, pairs[:, ::-1]).T
    blocks = degrees.min(axis=1).cumsum() // _BLOCK_ENTRIES
    totals = np.zeros(len(pairs))
    for block in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(blocks)) + 1):
        owners, around = edges[small[block]].nonzero()
        if len(around):
            # SciPy's own look-up would scan a hub's whole row for each entry.
            ends, places = np.unique(large[block], return_inverse=True)
            keys = np.sort(np.ravel_multi_index(edges[ends].nonzero(), edges.shape))
            wanted = np.ravel_multi_index((places[owners], around), edges.shape)
            is_shared = keys.take(np.searchsorted(keys, wanted), mode="clip") == wanted
            totals[block] = np.bincount(owners, is_shared * weights[around], len(block))
    return totals
