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
from sklearn_gsm.preprocessing._encoding import Encoding
from sklearn_gsm.preprocessing._linking import attach_rows, link_rows, row_keys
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

    A fit on edges keeps the features' ``identity``. A fit on a plain table keeps the features
    themselves, as ``table``, with their ids, since new rows are attached to them.
    """

    structure: Structure | None
    encoding: Encoding
    scaling: Scaling
    adjacency: sparse.csr_array
    identity: Identity | None
    table: Matrix | None
    table_ids: np.ndarray | None
    n_neighbors: int

    @classmethod
    def fit(
        cls, graph: Graph, probe: Probe | None, automatic: bool, k: int, like: Tensor
    ) -> tuple[Self, PreparedGraph]:
        structure = None
        if graph.features is None:
            structure = Structure.fit(graph.adjacency, graph.node_ids)
        columns = _columns(graph, structure)
        encoding = Encoding.fit(columns, automatic)
        encoded = encoding.transform(columns)
        if automatic and probe is not None:
            scaling = choose_scaling(encoded, graph.adjacency, probe)
        else:
            scaling = Scaling.likeliest(encoded, automatic)
        if graph.adjacency is None:
            table = scaling.transform(encoded)
            adjacency = link_rows(table, k, like)
            ids = graph.node_ids.to_numpy()
            reader = cls(structure, encoding, scaling, adjacency, None, table, ids, k)
            return reader, PreparedGraph(table, adjacency, like, graph.n_nodes)
        identity = Identity.of(encoded)
        reader = cls(structure, encoding, scaling, graph.adjacency.copy(), identity, None, None, k)
        features = reader._scale(encoded, lazily=_is_mapped(graph))
        return reader, PreparedGraph(features, reader.adjacency, like)

    def read(self, graph: Graph, like: Tensor) -> Reading:
        if self.identity is None:
            return self._read_table(graph, like)
        encoded = self.encoding.transform(_columns(graph, self.structure))
        adjacency = self.adjacency if graph.adjacency is None else graph.adjacency
        unchanged = same_entries(adjacency, self.adjacency) and self.identity.equals(encoded)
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
        assert self.table is not None
        rows = take_rows(_columns(graph, None), graph.rows)
        features = self.scaling.transform(self.encoding.transform(rows))
        n_fitted = self.adjacency.shape[0]
        nodes = self.twins(features)
        new = np.flatnonzero(nodes < 0)
        nodes[new] = n_fitted + np.arange(len(new))

        def prepare() -> PreparedGraph:
            # In float32 a row's result would depend, in the seventh digit, on its batch's size.
            exact, k = like.double(), self.n_neighbors
            grown = attach_rows(self.table, self.adjacency, features[new], k, exact)
            return PreparedGraph(*grown, exact, n_fitted)

        return Reading(prepare, nodes, n_fitted)

    def twins(self, features: Matrix) -> np.ndarray:
        """For each row, the first equal row of the fitted table, or -1."""
        first = {key: row for row, key in reversed(list(enumerate(row_keys(self.table))))}
        return np.array([first.get(key, -1) for key in row_keys(features)])


def _is_mapped(graph: Graph) -> bool:
    return isinstance(graph.features, np.memmap) and graph.features.nbytes > _LARGE_FILE


def _columns(graph: Graph, structure: Structure | None) -> Table:
    if structure is None:
        return graph.features
    return structure.transform(graph.adjacency, graph.node_ids)
