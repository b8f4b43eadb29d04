"""The fitted steps from a ``Graph`` with edges or keys to a prepared one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sklearn_gsm.graph import Graph, Relation, same_entries
from sklearn_gsm.preprocessing._column_groups import item_groups, name_item_columns
from sklearn_gsm.preprocessing._edge_reader import COUNTS, EdgeReader, Summary
from sklearn_gsm.preprocessing._edges import EdgeScaling, divided
from sklearn_gsm.preprocessing._encoding import Encoding, fit_and_encode, join_columns
from sklearn_gsm.preprocessing._identity import Identity, content_digest
from sklearn_gsm.preprocessing._keys import Holdings, Key, KeyLinks
from sklearn_gsm.preprocessing._prepared import PreparedGraph, PreparedRows
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.preprocessing._recognition import NodeRecognizer
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.preprocessing._structure import Structure
from sklearn_gsm.preprocessing._supervision import Supervision, fit_scaling
from sklearn_gsm.utils import (
    Features,
    LazyRows,
    Table,
    in_memory,
    saved,
    thresholds,
)


@saved(
    "graph preprocessor",
    "structure encoding scaling adjacency edge_scaling identity profile recognizer edge_reader "
    "edge_origins relation_digests key_links followed",
)
@dataclass
class GraphPreprocessor:
    """For a graph with edges or keys, which it keeps, beside the means to recognise its features.

    Without an ``edge_scaling`` or a ``profile``, later edges or columns are taken as they come.
    Only a model that holds labels or keys has a ``recognizer``.

    Attributes
    ----------
    adjacency : CSR array or None
        The fitted edges of all kinds; None if there were only keys.
    edge_origins : list of int
        For each column that the ``edge_reader`` adds, the edge column that it sums up.
    followed : list of int or None
        The places of the relations that are propagated along, unless those are all.
    """

    structure: Structure | None
    encoding: Encoding
    scaling: Scaling
    adjacency: sparse.csr_array | None
    edge_scaling: EdgeScaling | None
    identity: Identity
    profile: ColumnProfile | None
    recognizer: NodeRecognizer | None = None
    edge_reader: EdgeReader | None = None
    edge_origins: list[int] = field(default_factory=list)
    relation_digests: list[str] = field(default_factory=list)
    key_links: KeyLinks | None = None
    followed: list[int] | None = None

    @property
    def edge_unit(self) -> float:
        """The weight, in the user's unit, of a prepared edge of weight 1."""
        return 1.0 if self.edge_scaling is None else self.edge_scaling.divisor

    @property
    def link_columns(self) -> list[str]:
        """What each prepared column behind the ``encoding``'s stands for."""
        names = [] if self.edge_reader is None else self.edge_reader.columns
        edges = [
            "number of edges" if origin == COUNTS else f"{names[origin]} (edges)"
            for origin in self.edge_origins
        ]
        return edges + ([] if self.key_links is None else self.key_links.column_names)

    def node_ids(self, graph: Graph) -> np.ndarray:
        """The ids of the prepared graph's rows."""
        return graph.node_ids.to_numpy()

    def transform(self, graph: Graph, device: torch.device) -> PreparedRows:
        """Check the graph against the fitted one. Without edges, it must have the fitted rows."""
        adjacency = self.adjacency if graph.adjacency is None else graph.adjacency
        if graph.adjacency is not None and self.edge_scaling is not None:
            adjacency = self.edge_scaling.transform(graph.adjacency, graph.node_ids, self.adjacency)
        own = self.encoding.transform(_columns(graph, adjacency, self.structure))
        relations, summaries = _read_edges(graph, adjacency, self.edge_reader)
        encoded = _with_summaries(own, summaries)
        holdings = [] if self.key_links is None else self.key_links.read(graph.key_columns)
        unchanged = self._has_fitted_links(adjacency, relations, holdings)
        if not (unchanged := unchanged and self.identity.equals(encoded)):
            self._check_columns(graph)
        has_links = graph.adjacency is not None or bool(holdings)
        if not (has_links or unchanged or self.identity.resembles(encoded)):
            raise ValueError(
                f"These {graph.n_nodes} rows are not the {len(self.identity.sketch)} fitted rows "
                "in their fitted order, so their edges are unknown. Pass those too, as in "
                "predict(X, adjacency=A). For some nodes only, pass Graph(X, A)[rows]."
            )
        find = partial(self._find, graph, own, adjacency, holdings)
        lazily = _is_mapped(graph) or len(graph) < thresholds.FEW_ROWS_SHARE * graph.n_nodes

        def prepare() -> PreparedGraph:
            features = _scaled(encoded, self.scaling, lazily and not holdings)
            is_fitted = unchanged or not has_links
            return self.prepare(features, relations, holdings, device, None if is_fitted else find)

        return PreparedRows(prepare, graph.rows, unchanged * graph.n_nodes)

    def prepare(
        self,
        features: Features,
        relations: Sequence[Relation],
        holdings: Sequence[Holdings],
        device: torch.device,
        find: Callable[[Features], np.ndarray] | None = None,
    ) -> PreparedGraph:
        """``find(features)`` gives each row's number in the fit, unless they are all unchanged."""
        n_rows = features.shape[0]
        find_fitted: Callable[[], np.ndarray] | None = find and partial(find, features)
        if self.key_links is None:
            prepared = PreparedGraph(features, relations, device, find_fitted=find_fitted)
        else:
            numbers = np.arange(n_rows) if find_fitted is None else find_fitted()
            keyed = self.key_links.attach(in_memory(features), relations, holdings, numbers)
            find_fitted = find_fitted and (lambda: keyed.fitted_nodes)
            prepared = PreparedGraph(
                keyed.features, keyed.relations, device, find_fitted=find_fitted
            )
            prepared.n_rows = n_rows
            prepared.added_ids = partial(self.key_links.added_ids, holdings, keyed.absent)
        prepared.follow(self.followed)
        return prepared

    def check_relations(self, graph: Graph) -> None:
        """Refuse a graph that lacks one of the fitted relations, or has another."""
        keys = [] if self.key_links is None else [key.name for key in self.key_links.keys]
        if set(keys) != set(graph.key_columns):
            raise ValueError(
                f"The model was fitted with links by {keys or 'no key'}, but this graph has links "
                f"by {list(graph.key_columns) or 'no key'}. Build it by Graph.from_tables with "
                "the same link_by=."
            )
        if keys and (graph.adjacency is None) != (self.adjacency is None):
            fitted, given = ("without", "one") if self.adjacency is None else ("with", "none")
            raise ValueError(
                f"The model was fitted {fitted} an edge table, but this graph has {given}. Build "
                "it as the fitted one was built; an edge table may be empty."
            )
        if self.edge_reader is not None:
            self.edge_reader.check(graph.edge_table)
        elif graph.edge_table is not None:
            raise ValueError(
                "The model was fitted without kinds or columns of edges, but this graph has some. "
                "Build it without edge_type= and edge_features=, or fit again."
            )

    def _has_fitted_links(
        self,
        adjacency: sparse.csr_array | None,
        relations: Sequence[Relation],
        holdings: Sequence[Holdings],
    ) -> bool:
        return (
            (adjacency is None or same_entries(adjacency, self.adjacency))
            and (self.edge_reader is None or _digests(relations) == self.relation_digests)
            and (self.key_links is None or self.key_links.is_unchanged(holdings))
        )

    def _check_columns(self, graph: Graph) -> None:
        if self.profile is not None:
            everyone = np.arange(graph.n_nodes)
            self.profile.check(graph.features, everyone)
            self.profile.check(graph.features, everyone[self.profile.n_rows :])
            if len(graph) < graph.n_nodes:
                self.profile.refuse_emptied(graph.features, np.unique(graph.rows))

    def _find(
        self,
        graph: Graph,
        encoded: Features,
        adjacency: sparse.csr_array | None,
        holdings: Sequence[Holdings],
        scaled: Features,
    ) -> np.ndarray:
        """For each row, its number in the fit, or -1."""
        if adjacency is None and self.key_links is not None:
            numbers = self.key_links.find_rows(holdings, in_memory(scaled), graph.node_ids)
        else:
            assert self.recognizer is not None
            edges, fitted = Relation(adjacency), Relation(self.adjacency)
            numbers = self.recognizer.find(graph, encoded, scaled, edges, fitted)
        for key, each in zip(self.key_links.keys if self.key_links else (), holdings, strict=True):
            key.check(each, np.flatnonzero(numbers < 0))
        return numbers


def fit_graph_preprocessor(
    graph: Graph,
    automatic: bool,
    device: torch.device,
    supervision: Supervision | None,
) -> tuple[GraphPreprocessor, PreparedGraph]:
    """The preprocessor and the prepared graph."""
    keys = [Key.fit(name, table) for name, table in graph.key_columns.items()]
    structure = edge_scaling = adjacency = edge_reader = None
    if graph.adjacency is not None:
        # Without labels, only a node's role depends on the direction of its edges.
        ids = graph.node_ids if supervision is not None or graph.features is None else None
        edge_scaling = EdgeScaling.fit(graph.adjacency, automatic, ids)
        adjacency = divided(graph.adjacency, edge_scaling.divisor).copy()
        structure = Structure.fit(adjacency, graph.node_ids) if graph.features is None else None
    if graph.edge_table is not None:
        labels = None if supervision is None else supervision.by_row(graph.n_nodes)
        edge_reader = EdgeReader.fit(graph.edge_table, automatic, labels)
    encoding, own = fit_and_encode(_columns(graph, adjacency, structure), automatic)
    relations, summaries = _read_edges(graph, adjacency, edge_reader)
    if clashing := {each.name for each in relations} & set(graph.key_columns):
        raise ValueError(
            f"A key and a kind of edge are both called {clashing.pop()!r}. Give the key another "
            "name: link_by={'new name': 'column'}."
        )
    encoded = _with_summaries(own, summaries)
    groups, names = item_groups(graph, encoding, summaries)
    scaling = fit_scaling(encoded, groups, adjacency, automatic, supervision)
    features = _scaled(encoded, scaling, _is_mapped(graph) and not keys)
    profile = None if graph.features is None else ColumnProfile.fit(graph.features)
    steps = structure, encoding, scaling, adjacency, edge_scaling, Identity.of(encoded)
    fitted = GraphPreprocessor(*steps, profile, edge_reader=edge_reader)
    if edge_reader is not None:
        fitted.edge_origins = [s.origin for s in summaries for _ in range(s.values.shape[1])]
        fitted.relation_digests = _digests(relations)
    if adjacency is not None and (keys or (supervision is not None and supervision.is_stored)):
        fitted.recognizer = NodeRecognizer.fit(graph, own, features)
    if keys:
        fitted.key_links = KeyLinks.fit(keys, in_memory(features), graph.node_ids, scaling.gain)
    prepared = fitted.prepare(features, relations, [key.holdings for key in keys], device)
    prepared.has_structure_features = structure is not None
    prepared.item_columns = name_item_columns(scaling, names)
    return fitted, prepared


def _read_edges(
    graph: Graph, adjacency: sparse.csr_array | None, reader: EdgeReader | None
) -> tuple[list[Relation], list[Summary]]:
    """``adjacency`` is the graph's in the fitted unit, which the relations get too."""
    if adjacency is None:
        return [], []
    if reader is None or graph.edge_table is None or graph.adjacency is None:
        return [Relation(adjacency)], []
    unit = float(graph.adjacency.data[0]) / float(adjacency.data[0]) if adjacency.nnz else 1.0
    return reader.transform(graph.edge_table, graph.node_ids, unit)


def _with_summaries(encoded: Features, summaries: list[Summary]) -> Features:
    if not summaries:
        return encoded
    n_items = sum(each.values.shape[1] for each in summaries if each.has_items)
    is_sparse = sparse.issparse(encoded) or n_items >= thresholds.MANY_COLUMNS
    return join_columns([in_memory(encoded), *(each.values for each in summaries)], is_sparse)


def _scaled(encoded: Features, scaling: Scaling, lazily: bool) -> Features:
    lazy = LazyRows(encoded, scaling.transform, encoded.shape[1])
    return lazy if lazily and scaling.is_dense else scaling.transform(encoded)


def _digests(relations: Sequence[Relation]) -> list[str]:
    return [content_digest(relation.adjacency) for relation in relations]


def _is_mapped(graph: Graph) -> bool:
    return isinstance(graph.features, np.memmap) and graph.features.nbytes > thresholds.LARGE_FILE


def _columns(graph: Graph, adjacency: Any, structure: Structure | None) -> Table:
    """The features or else the structure. With nothing but keys, a constant stands in."""
    if structure is not None:
        return structure.transform(adjacency, graph.node_ids)
    return np.zeros((graph.n_nodes, 1)) if graph.features is None else graph.features
