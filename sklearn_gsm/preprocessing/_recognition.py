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
    only if the features agree on the whole and most edges are still there.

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
            yield find_ids(np.arange(n_fitted) if self.ids is None else self.ids, graph.node_ids)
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
        """``features_agree`` for the kept nodes."""
        rows = np.flatnonzero(np.isin(numbers, self.kept_rows))
        places = np.searchsorted(self.kept_rows, numbers[rows])
        return bool(len(rows)) and features_agree(scaled[rows], self.kept_features[places])


def features_agree(now: Matrix, before: Matrix) -> bool:
    """Whether enough rows are clearly nearer to their own earlier values than to each other's."""
    others = before[np.random.default_rng(0).permutation(before.shape[0])]
    moved, apart = (squared_norms(now - each).sum() for each in (before, others))
    return bool(before.shape[0] >= _MIN_COMPARED and moved < _MAX_CHANGE * apart)


def _given_ids(graph: Graph) -> np.ndarray | None:
    """The ids, unless they are the row numbers that a graph without ids gets."""
    is_default = isinstance(graph.node_ids, pd.RangeIndex) and is_plain(graph.node_ids)
    return None if is_default or graph.node_ids.has_duplicates else graph.node_ids.to_numpy()


def find_ids(fitted_ids: np.ndarray, ids: pd.Index) -> np.ndarray:
    """The place of each id among the fitted ones, or -1. The text "007" is the number 7."""
    pair = [pd.Index(fitted_ids, tupleize_cols=False).infer_objects(), ids]
    if {each.inferred_type for each in pair} == {"string", "integer"}:
        pair = [each.astype(str).str.strip().str.lstrip("0") for each in pair]
    elif pair[0].dtype != ids.dtype:  # pandas would compare integers of two types as floats.
        pair = [each.astype(object) for each in pair]
    is_unique = pair[0].is_unique and pair[1].is_unique
    return pair[0].get_indexer(pair[1]) if is_unique else np.full(len(ids), -1)


def _with_kept_edges(
    numbers: np.ndarray, is_equal: np.ndarray, edges: sparse.csr_array, fitted: sparse.csr_array
) -> np.ndarray:
    """``numbers`` for the nodes that still have a quarter of their edges among the paired ones.

    A node that had no such edge must have the same features, and a graph that has lost most
    of those edges has none of the fitted nodes.
    """
    paired = np.flatnonzero(numbers >= 0)
    now, before = edges[paired][:, paired], fitted[numbers[paired]][:, numbers[paired]]
    n_before = n_kept = np.diff(before.indptr)
    if not same_entries(now, before):
        n_kept = np.diff((now.astype(bool) * before.astype(bool)).indptr)
    found = np.full(len(numbers), -1)
    if n_kept.any() and 2 * n_kept.sum() >= n_before.sum() and not _is_chance(now, before):
        kept = paired[np.where(n_before > 0, 4 * n_kept >= n_before, is_equal[paired])]
        found[kept] = numbers[kept]
    return found


def _is_chance(now: sparse.csr_array, before: sparse.csr_array) -> bool:
    """Whether dense graphs share edges only as any two would. Their weights must then correlate."""
    if now.nnz < 0.2 * now.shape[0] ** 2 or same_entries(now, before):
        return False
    is_pair = ~np.eye(now.shape[0], dtype=bool)
    first, second = (each.toarray()[is_pair].astype(float) for each in (now, before))
    return not (first.std() and second.std() and np.corrcoef(first, second)[0, 1] > 0.5)
