"""Find the fitted nodes in a later graph, so that it can read their labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import Graph, Relation, same_entries
from sklearn_gsm.utils import (
    Features,
    Matrix,
    draw_rows,
    is_plain,
    row_hashes,
    saved,
    squared_norms,
)

_N_KEPT_ROWS, _MIN_COMPARED = 200, 10
_NEARLY_ALL = 0.95
# Features agree if their squared distance from the fitted ones is below this share of that between
# two different nodes. So they may be updated, but not drawn anew.
_MAX_CHANGE = 0.75


@saved("node recognizer", "ids hashes kept_rows kept_features")
@dataclass
class NodeRecognizer:
    """Pairs nodes with fitted ones by id, by row number or by content, and checks the pairing.

    Another graph may reuse ids, and even edges, as two boards of one game do. So a pairing counts
    only if the features agree on the whole, and a node only if it has kept most of its edges.

    Attributes
    ----------
    ids : ndarray or None
        The fitted ids, unless they were row numbers.
    hashes : ndarray or None
        A hash of each node's features, unless the graph had none.
    kept_rows, kept_features : ndarray
        A sample of the nodes, and their scaled features.
    """

    ids: np.ndarray | None
    hashes: np.ndarray | None
    kept_rows: np.ndarray
    kept_features: Matrix

    @classmethod
    def fit(cls, graph: Graph, encoded: Features, scaled: Features) -> Self:
        """``encoded`` and ``scaled`` are the graph's features after those steps."""
        rows = draw_rows(graph.n_nodes, 0 if graph.features is None else _N_KEPT_ROWS)
        hashes = None if graph.features is None else row_hashes(encoded)
        return cls(_given_ids(graph), hashes, rows, scaled[rows])

    def find(
        self, graph: Graph, encoded: Features, scaled: Features, edges: Relation, fitted: Relation
    ) -> np.ndarray:
        """For each node, the number of the fitted node that it is, or -1."""
        hashes = None if self.hashes is None else row_hashes(encoded)
        n_fitted, best = fitted.adjacency.shape[0], np.full(graph.n_nodes, -1)
        for numbers in self._pairings(graph, hashes, n_fitted):
            is_equal = numbers >= 0
            if self.hashes is not None:
                is_equal &= self.hashes[numbers] == hashes
            if is_equal.sum() >= _NEARLY_ALL * np.sum(numbers >= 0) or self._agree(numbers, scaled):
                found = _with_kept_edges(numbers, is_equal, edges.both_ways, fitted.both_ways)
                best = max(best, found, key=lambda each: np.sum(each >= 0))
            if np.sum(best >= 0) >= _NEARLY_ALL * min(graph.n_nodes, n_fitted):
                break
        return best

    def _pairings(
        self, graph: Graph, hashes: np.ndarray | None, n_fitted: int
    ) -> Iterator[np.ndarray]:
        """Guesses of the result of ``find``. Where both graphs have ids, only those count."""
        rows, ids = np.arange(graph.n_nodes), _given_ids(graph)
        if ids is not None or self.ids is not None:
            fitted = pd.Index(
                np.arange(n_fitted) if self.ids is None else self.ids, tupleize_cols=False
            )
            is_alike = (
                fitted.dtype == graph.node_ids.dtype
            )  # Otherwise pandas would compare floats.
            yield (
                fitted.get_indexer(graph.node_ids)
                if is_alike
                else fitted.astype(object).get_indexer(graph.node_ids.astype(object))
            )
        if ids is None or self.ids is None:
            yield np.where(rows < n_fitted, rows, -1)
            if self.hashes is not None and hashes is not None:
                unique = pd.Series(np.arange(n_fitted), self.hashes)
                unique = unique[~unique.index.duplicated(keep=False)].reindex(hashes, fill_value=-1)
                numbers = np.where(unique.index.duplicated(keep=False), -1, unique)
                # With many equal rows left out, the others would read a part of their labels only.
                if np.sum(numbers >= 0) >= 0.9 * min(graph.n_nodes, n_fitted):
                    yield numbers

    def _agree(self, numbers: np.ndarray, scaled: Features) -> bool:
        """Whether the kept nodes' features are clearly nearer to their own than to each other's."""
        rows = np.flatnonzero(np.isin(numbers, self.kept_rows))
        if len(rows) < _MIN_COMPARED:
            return False
        now, before = (
            scaled[rows],
            self.kept_features[np.searchsorted(self.kept_rows, numbers[rows])],
        )
        others = before[np.random.default_rng(0).permutation(len(rows))]
        return bool(
            squared_norms(now - before).sum() < _MAX_CHANGE * squared_norms(now - others).sum()
        )


def _given_ids(graph: Graph) -> np.ndarray | None:
    """The ids, unless they are the row numbers that a graph without ids gets."""
    is_default = isinstance(graph.node_ids, pd.RangeIndex) and is_plain(graph.node_ids)
    return None if is_default or graph.node_ids.has_duplicates else graph.node_ids.to_numpy()


def _with_kept_edges(
    numbers: np.ndarray, is_equal: np.ndarray, edges: sparse.csr_array, fitted: sparse.csr_array
) -> np.ndarray:
    """``numbers`` for the nodes that still have at least half of their edges among the paired ones.

    A node that had no such edge must have the same features, and a graph that shares no edge with
    the fitted one has none of its nodes.
    """
    paired = np.flatnonzero(numbers >= 0)
    now, before = edges[paired][:, paired], fitted[numbers[paired]][:, numbers[paired]]
    n_before = n_kept = np.diff(before.indptr)
    if not same_entries(now, before):
        n_kept = np.diff((now.astype(bool) * before.astype(bool)).indptr)
    found = np.full(len(numbers), -1)
    if n_kept.any() and 2 * n_kept.sum() >= n_before.sum():
        kept = paired[np.where(n_before > 0, 2 * n_kept >= n_before, is_equal[paired])]
        found[kept] = numbers[kept]
    return found
