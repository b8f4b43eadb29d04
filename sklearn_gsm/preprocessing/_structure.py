"""Features for a graph that has none."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from sklearn_gsm.graph import mean_operator, pagerank, undirected
from sklearn_gsm.preprocessing._spectral import spectral_positions
from sklearn_gsm.utils import cached, saved

ROLES = (
    "out-degree",
    "in-degree",
    "weighted degree",
    "PageRank",
    "neighbours' mean degree",
    "spread of neighbours' degrees",
    "largest neighbour's degree",
    "mean degree two hops away",
)


@saved("structure", "ids edges positions")
@dataclass
class Structure:
    """Describes a node by its role (degrees, PageRank, its neighbours' degrees) and its position.

    Positions are spectral coordinates, which mean something only in the fitted graph. So its nodes
    keep theirs, by id, and a new node takes the mean of its neighbours'. A graph that does not
    share most of the fitted edges gets no positions.
    """

    ids: np.ndarray
    edges: sparse.csr_array
    positions: np.ndarray

    @classmethod
    @cached
    def fit(cls, adjacency: sparse.csr_array, ids: pd.Index) -> Self:
        edges = undirected(adjacency)
        return cls(ids.to_numpy(), edges.astype(bool), spectral_positions(edges))

    def transform(self, adjacency: sparse.csr_array, ids: pd.Index) -> np.ndarray:
        edges = undirected(adjacency)
        positions = self._positions(edges, mean_operator(edges), ids)
        return np.column_stack([describe_roles(adjacency), positions]).astype(np.float32)

    def _positions(
        self, edges: sparse.csr_array, mean: sparse.csr_array, ids: pd.Index
    ) -> np.ndarray:
        fitted = pd.Index(self.ids, dtype=object, tupleize_cols=False).get_indexer(
            ids.astype(object)
        )
        known = np.flatnonzero(fitted >= 0)
        before = self.edges[fitted[known]][:, fitted[known]]
        positions = np.zeros((len(ids), self.positions.shape[1]))
        if not len(known) or 2 * (before * edges[known][:, known]).nnz < before.nnz:
            warnings.warn(
                "This graph does not share the fitted graph's ids and edges, so its nodes are "
                "judged by their roles alone. If they are the same nodes, give them the same ids; "
                "if classes follow communities, fit on this graph.",
                stacklevel=2,
            )
            return positions
        positions[known] = self.positions[fitted[known]]
        new = np.flatnonzero(fitted < 0)
        for _ in range(3 if len(new) else 0):
            positions[new] = normalize(mean[new] @ positions)
        return positions


@cached
def describe_roles(adjacency: sparse.csr_array) -> np.ndarray:
    edges, n_nodes = undirected(adjacency), adjacency.shape[0]
    mean = mean_operator(edges)
    degree = np.log1p(edges.sum(axis=1))
    around = mean @ degree
    roles = [
        np.log1p(np.diff(adjacency.indptr)),
        np.log1p(np.bincount(adjacency.indices, minlength=n_nodes)),
        np.log1p(adjacency.sum(axis=1)),
        np.log(pagerank(adjacency) * n_nodes),
        around,
        np.sqrt(np.maximum(mean @ degree**2 - around**2, 0)),
        (edges * degree).tocsr().max(axis=1).toarray().ravel(),
        mean @ around,
    ]
    return np.column_stack(roles).astype(np.float32)
