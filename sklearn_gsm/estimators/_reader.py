"""Turn what a user passes into a prepared graph: one path for every calling style."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from torch import Tensor

from sklearn_gsm.estimators._identity import Identity
from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._adjacency import same_entries
from sklearn_gsm.graph._arrays import Matrix, Table, take_rows
from sklearn_gsm.graph._blocks import Features, LazyRows
from sklearn_gsm.preprocessing._edges import EdgeScaling, divided
from sklearn_gsm.preprocessing._encoding import Encoding, fit_and_encode
from sklearn_gsm.preprocessing._linking import attach_rows, distinct_rows, link_rows, row_keys
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.preprocessing._structure import Structure
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._probe import Probe, choose_scaling

_FEW_ROWS = 0.002  # of the nodes; for so few, only the features around them are scaled
_LARGE_FILE = 2**26  # bytes; joblib maps far smaller arrays, which are quicker to copy


def as_graph(X: Any, adjacency: Any) -> Graph:
    if isinstance(X, Graph) and adjacency is not None:
        raise ValueError("X is a Graph, which carries its own edges. Leave adjacency= out.")
    graph = X if isinstance(X, Graph) else Graph(X, adjacency)
    if not len(graph):
        raise ValueError(
            f"Found 0 sample(s) (shape={graph.shape}) while a minimum of 1 is required."
        )
    if graph.features is not None and not graph.shape[1]:
        raise ValueError(
            f"Found 0 feature(s) (shape={graph.shape}) while a minimum of 1 is required. For a "
            "graph without features use Graph(None, A)."
        )
    return graph


class Reading(NamedTuple):
    """The nodes asked for. Those below ``n_fitted`` are fitted nodes in unchanged surroundings."""

    prepare: Callable[[], PreparedGraph]
    rows: np.ndarray
    n_fitted: int


@dataclass
class Reader:
    """The fitted preprocessing and edges.

    A fit on edges keeps the features' ``identity``. A fit on a plain table keeps its distinct rows
    as ``table``, each with the id of its first copy and the number of its copies, since new rows
    are attached to them. Without an ``edge_scaling`` and a ``profile``, later edges and columns
    are taken as they come.
    """

    structure: Structure | None
    encoding: Encoding
    scaling: Scaling
    adjacency: sparse.csr_array
    n_neighbors: int
    edge_scaling: EdgeScaling | None = None
    identity: Identity | None = None
    profile: ColumnProfile | None = None
    table: Matrix | None = None
    table_ids: np.ndarray | None = None
    table_counts: np.ndarray | None = None

    @classmethod
    def fit(
        cls, graph: Graph, probe: Probe | None, automatic: bool, k: int, like: Tensor
    ) -> tuple[Self, PreparedGraph, np.ndarray]:
        """The reader, the prepared graph, and the node in it of each row of the whole ``graph``."""
        structure = edge_scaling = adjacency = None
        if graph.adjacency is not None:
            # Without labels, only a node's role depends on the direction of its edges.
            reads_direction = probe is not None or graph.features is None
            edge_scaling = EdgeScaling.fit(
                graph.adjacency, automatic, graph.node_ids if reads_direction else None
            )
            adjacency = divided(graph.adjacency, edge_scaling.divisor).copy()
        if graph.features is None:
            structure = Structure.fit(adjacency, graph.node_ids)
        encoding, encoded = fit_and_encode(_columns(graph, adjacency, structure), automatic)
        if automatic and probe is not None:
            scaling = choose_scaling(encoded, adjacency, probe)
        else:
            scaling = Scaling.likeliest(encoded, automatic)
        if adjacency is None:
            return cls._fit_table(graph, encoding, scaling, scaling.transform(encoded), k, like)
        reader = cls(structure, encoding, scaling, adjacency, k, edge_scaling, Identity.of(encoded))
        reader.profile = None if graph.features is None else ColumnProfile.fit(graph.features)
        features = reader._scale(encoded, lazily=_is_mapped(graph))
        return reader, PreparedGraph(features, adjacency, like), np.arange(graph.n_nodes)

    @classmethod
    def _fit_table(
        cls,
        graph: Graph,
        encoding: Encoding,
        scaling: Scaling,
        features: Matrix,
        k: int,
        like: Tensor,
    ) -> tuple[Self, PreparedGraph, np.ndarray]:
        """Equal rows are one node. Apart, they would differ by their place in the table."""
        first, nodes = distinct_rows(features)
        table, counts = features[first], np.bincount(nodes)
        reader = cls(None, encoding, scaling, link_rows(table, counts, k, like), k)
        reader.table, reader.table_counts = table, counts
        reader.profile = ColumnProfile.fit(graph.features)
        reader.table_ids = graph.node_ids.to_numpy()[first]
        return reader, PreparedGraph(table, reader.adjacency, like, len(first)), nodes

    def read(self, graph: Graph, like: Tensor) -> Reading:
        if self.identity is None:
            return self._read_table(graph, like)
        adjacency = self.adjacency if graph.adjacency is None else graph.adjacency
        if graph.adjacency is not None and self.edge_scaling is not None:
            adjacency = self.edge_scaling.transform(graph.adjacency, graph.node_ids, self.adjacency)
        encoded = self.encoding.transform(_columns(graph, adjacency, self.structure))
        unchanged = same_entries(adjacency, self.adjacency) and self.identity.equals(encoded)
        if not unchanged and self.profile is not None:
            everyone = np.arange(graph.n_nodes)
            self.profile.check(graph.features, everyone)
            self.profile.check(graph.features, everyone[self.adjacency.shape[0] :])
            if len(graph) < graph.n_nodes:
                self.profile.refuse_emptied(graph.features, np.unique(graph.rows))
        if graph.adjacency is None and not (unchanged or self.identity.resembles(encoded)):
            raise ValueError(
                f"These {graph.n_nodes} rows are not the {self.adjacency.shape[0]} fitted rows "
                "in their fitted order, so their edges are unknown. Pass those too, as in "
                "predict(X, adjacency=A). For some nodes only, pass Graph(X, A)[rows]."
            )

        def prepare() -> PreparedGraph:
            lazily = _is_mapped(graph) or len(graph) < _FEW_ROWS * graph.n_nodes
            return PreparedGraph(self._scale(encoded, lazily), adjacency, like)

        return Reading(prepare, graph.rows, unchanged * graph.n_nodes)

    def node_ids(self, graph: Graph) -> np.ndarray:
        """The ids of the nodes of the prepared ``graph``; of a table, those of the fitted nodes."""
        return graph.node_ids.to_numpy() if self.table_ids is None else self.table_ids

    def _scale(self, encoded: Features, lazily: bool) -> Features:
        if lazily and self.scaling.is_dense:
            return LazyRows(encoded, self.scaling.transform, encoded.shape[1])
        return self.scaling.transform(encoded)

    def _read_table(self, graph: Graph, like: Tensor) -> Reading:
        """A row equal to a fitted one is that node; any other is attached to the fitted ones."""
        if graph.adjacency is not None:
            raise ValueError(
                "This model was fitted without edges and links rows by their features. Leave the "
                "adjacency out, or fit again with one."
            )
        table, counts = self.table, self.table_counts
        assert table is not None
        assert counts is not None
        if self.profile is not None:
            self.profile.check(graph.features, graph.rows)
        rows = take_rows(graph.features, graph.rows)
        features = self.scaling.transform(self.encoding.transform(rows))
        n_fitted = self.adjacency.shape[0]
        nodes = self._twins(features)
        new = np.flatnonzero(nodes < 0)
        nodes[new] = n_fitted + np.arange(len(new))

        def prepare() -> PreparedGraph:
            # In float32 a row's result would depend, in the seventh digit, on its batch's size.
            exact, k = like.double(), self.n_neighbors
            grown = attach_rows(table, counts, self.adjacency, features[new], k, exact)
            return PreparedGraph(*grown, exact, n_fitted)

        return Reading(prepare, nodes, n_fitted)

    def _twins(self, features: Matrix) -> np.ndarray:
        """For each row, the first equal row of the fitted table, or -1."""
        first = {key: row for row, key in reversed(list(enumerate(row_keys(self.table))))}
        return np.array([first.get(key, -1) for key in row_keys(features)])


def _is_mapped(graph: Graph) -> bool:
    return isinstance(graph.features, np.memmap) and graph.features.nbytes > _LARGE_FILE


def _columns(graph: Graph, adjacency: Any, structure: Structure | None) -> Table:
    if structure is None:
        return graph.features
    return structure.transform(adjacency, graph.node_ids)
