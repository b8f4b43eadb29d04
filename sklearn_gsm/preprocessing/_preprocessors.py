"""The fitted steps from a user's ``Graph`` to a prepared one: with its own edges, or as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import torch
from scipy import sparse

from sklearn_gsm.graph import Graph, Relation, same_entries
from sklearn_gsm.preprocessing._edges import EdgeScaling, divided
from sklearn_gsm.preprocessing._encoding import Encoding, fit_and_encode
from sklearn_gsm.preprocessing._identity import Identity
from sklearn_gsm.preprocessing._linking import attach_rows, distinct_rows, link_rows, row_keys
from sklearn_gsm.preprocessing._prepared import PreparedGraph
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.preprocessing._recognition import NodeRecognizer
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.preprocessing._structure import Structure
from sklearn_gsm.utils import Features, LazyRows, Matrix, Table, saved, take_rows, thresholds

ChooseScaling = Callable[[Features, sparse.csr_array | None], Scaling]


class PreparedRows(NamedTuple):
    """The node of each row asked for, and a function that prepares their graph if it is needed.

    The nodes below ``n_fitted`` are fitted ones in unchanged surroundings.
    """

    prepare: Callable[[], PreparedGraph]
    nodes: np.ndarray
    n_fitted: int


@saved(
    "graph preprocessor",
    "structure encoding scaling adjacency edge_scaling identity profile recognizer",
)
@dataclass
class GraphPreprocessor:
    """For a graph with edges, which it keeps, beside the means to recognise its features.

    Without an ``edge_scaling`` or a ``profile``, later edges or columns are taken as they come.
    Only a model that holds labels has a ``recognizer``.
    """

    structure: Structure | None
    encoding: Encoding
    scaling: Scaling
    adjacency: sparse.csr_array
    edge_scaling: EdgeScaling | None
    identity: Identity
    profile: ColumnProfile | None
    recognizer: NodeRecognizer | None = None

    @property
    def edge_unit(self) -> float:
        """The weight, in the user's unit, of a prepared edge of weight 1."""
        return 1.0 if self.edge_scaling is None else self.edge_scaling.divisor

    def node_ids(self, graph: Graph) -> np.ndarray:
        """The ids of the prepared graph's nodes."""
        return graph.node_ids.to_numpy()

    def transform(self, graph: Graph, device: torch.device) -> PreparedRows:
        """Check the graph against the fitted one. Without edges, it must have the fitted rows."""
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
        lazily = _is_mapped(graph) or len(graph) < thresholds.FEW_ROWS_SHARE * graph.n_nodes
        find = None if unchanged or graph.adjacency is None else partial(self._find, graph, encoded)
        prepare = partial(_prepare, encoded, self.scaling, lazily, adjacency, device, find)
        return PreparedRows(prepare, graph.rows, unchanged * graph.n_nodes)

    def _find(self, graph: Graph, encoded: Features, prepared: PreparedGraph) -> np.ndarray:
        assert self.recognizer is not None
        fitted = Relation(self.adjacency)
        return self.recognizer.find(graph, encoded, prepared.features, prepared.edges, fitted)


@saved(
    "table preprocessor",
    "encoding scaling adjacency n_neighbors profile table table_ids table_counts",
)
@dataclass
class TablePreprocessor:
    """For a table without edges, whose similar rows it links.

    It keeps the distinct scaled rows as ``table``, since new rows are attached to them. Each has
    the id of its first copy, and the number of its copies.
    """

    encoding: Encoding
    scaling: Scaling
    adjacency: sparse.csr_array
    n_neighbors: int
    profile: ColumnProfile | None
    table: Matrix
    table_ids: np.ndarray
    table_counts: np.ndarray
    edge_unit: ClassVar = 1.0

    def node_ids(self, graph: Graph) -> np.ndarray:
        """The ids of the fitted nodes."""
        return self.table_ids

    def transform(self, graph: Graph, device: torch.device) -> PreparedRows:
        """A row equal to a fitted one is that node; any other is attached to the fitted ones."""
        if graph.adjacency is not None:
            raise ValueError(
                "This model was fitted without edges and links rows by their features. Leave the "
                "adjacency out, or fit again with one."
            )
        if self.profile is not None:
            self.profile.check(graph.features, graph.rows)
        rows = take_rows(graph.features, graph.rows)
        features, n_fitted = (
            self.scaling.transform(self.encoding.transform(rows)),
            len(self.table_ids),
        )
        fitted = {key: row for row, key in reversed(list(enumerate(row_keys(self.table))))}
        nodes = np.array([fitted.get(key, -1) for key in row_keys(features)])
        new = np.flatnonzero(nodes < 0)
        nodes[new] = n_fitted + np.arange(len(new))

        def prepare() -> PreparedGraph:
            grown, edges = attach_rows(
                self.table,
                self.table_counts,
                self.adjacency,
                features[new],
                self.n_neighbors,
                device,
            )
            # In float32 a row's result would depend, in the seventh digit, on its batch's size.
            return PreparedGraph(grown, _similarity(edges), device, torch.float64, n_fitted)

        return PreparedRows(prepare, nodes, n_fitted)


Preprocessor: TypeAlias = GraphPreprocessor | TablePreprocessor


def fit_preprocessor(
    graph: Graph,
    automatic: bool,
    n_neighbors: int,
    device: torch.device,
    choose_scaling: ChooseScaling | None = None,
    recognizes_nodes: bool = False,
) -> tuple[Preprocessor, PreparedGraph, np.ndarray]:
    """The preprocessor, the prepared graph, and the node in it of each row of the whole graph.

    A fit with labels gives ``choose_scaling(encoded, adjacency)``.
    """
    structure = edge_scaling = adjacency = None
    if graph.adjacency is not None:
        # Without labels, only a node's role depends on the direction of its edges.
        ids = graph.node_ids if choose_scaling is not None or graph.features is None else None
        edge_scaling = EdgeScaling.fit(graph.adjacency, automatic, ids)
        adjacency = divided(graph.adjacency, edge_scaling.divisor).copy()
    if graph.features is None:
        structure = Structure.fit(adjacency, graph.node_ids)
    encoding, encoded = fit_and_encode(_columns(graph, adjacency, structure), automatic)
    if automatic and choose_scaling is not None:
        scaling = choose_scaling(encoded, adjacency)
    else:
        scaling = Scaling.likeliest(encoded, automatic)
    profile = None if graph.features is None else ColumnProfile.fit(graph.features)
    if adjacency is not None:
        steps = structure, encoding, scaling, adjacency, edge_scaling, Identity.of(encoded), profile
        prepared = _prepare(encoded, scaling, _is_mapped(graph), adjacency, device)
        prepared.has_structure_features = structure is not None
        recognizer = (
            NodeRecognizer.fit(graph, encoded, prepared.features) if recognizes_nodes else None
        )
        return GraphPreprocessor(*steps, recognizer), prepared, np.arange(graph.n_nodes)

    # Equal rows are one node. Apart, they would differ by their place in the table.
    first, nodes = distinct_rows(features := scaling.transform(encoded))
    table, ids, counts = features[first], graph.node_ids.to_numpy()[first], np.bincount(nodes)
    edges = link_rows(table, counts, n_neighbors, device)
    fitted = TablePreprocessor(encoding, scaling, edges, n_neighbors, profile, table, ids, counts)
    return fitted, PreparedGraph(table, _similarity(edges), device, n_linked=len(first)), nodes


def _prepare(
    encoded: Features,
    scaling: Scaling,
    lazily: bool,
    edges: sparse.csr_array,
    device: torch.device,
    find_fitted: Any = None,
) -> PreparedGraph:
    lazy = LazyRows(encoded, scaling.transform, encoded.shape[1])
    features = lazy if lazily and scaling.is_dense else scaling.transform(encoded)
    return PreparedGraph(features, [Relation(edges)], device, find_fitted=find_fitted)


def _similarity(edges: sparse.csr_array) -> list[Relation]:
    return [Relation(edges, "similar rows", is_own_reverse=True)]


def _is_mapped(graph: Graph) -> bool:
    return isinstance(graph.features, np.memmap) and graph.features.nbytes > thresholds.LARGE_FILE


def _columns(graph: Graph, adjacency: Any, structure: Structure | None) -> Table:
    return graph.features if structure is None else structure.transform(adjacency, graph.node_ids)
