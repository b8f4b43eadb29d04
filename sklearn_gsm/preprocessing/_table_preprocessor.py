"""The fitted steps from a table without links to a prepared graph of its similar rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse

from sklearn_gsm.graph import Graph, Relation, refuse_relations
from sklearn_gsm.preprocessing._column_groups import item_groups, name_item_columns
from sklearn_gsm.preprocessing._encoding import Encoding, fit_and_encode
from sklearn_gsm.preprocessing._linking import attach_rows, distinct_rows, link_rows, row_keys
from sklearn_gsm.preprocessing._prepared import PreparedGraph, PreparedRows
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.preprocessing._supervision import Supervision, fit_scaling
from sklearn_gsm.utils import (
    Matrix,
    saved,
    take_rows,
)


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
    link_columns: ClassVar[list[str]] = []

    def node_ids(self, graph: Graph) -> np.ndarray:
        """The ids of the fitted nodes."""
        return self.table_ids

    def check_relations(self, graph: Graph) -> None:
        """Refuse a graph with keys, or with kinds or columns of edges."""
        refuse_relations(graph, "A model that was fitted without links")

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


def fit_table_preprocessor(
    graph: Graph,
    automatic: bool,
    n_neighbors: int,
    device: torch.device,
    supervision: Supervision | None,
) -> tuple[TablePreprocessor, PreparedGraph, np.ndarray]:
    """As ``fit_preprocessor``."""
    encoding, encoded = fit_and_encode(graph.features, automatic)
    groups, names = item_groups(graph, encoding, [])
    scaling = fit_scaling(encoded, groups, None, automatic, supervision)
    # Equal rows are one node. Apart, they would differ by their place in the table.
    first, nodes = distinct_rows(features := scaling.transform(encoded))
    table, ids, counts = features[first], graph.node_ids.to_numpy()[first], np.bincount(nodes)
    edges = link_rows(table, counts, n_neighbors, device)
    steps = encoding, scaling, edges, n_neighbors, ColumnProfile.fit(graph.features)
    prepared = PreparedGraph(table, _similarity(edges), device, n_linked=len(first))
    prepared.item_columns = name_item_columns(scaling, names)
    return TablePreprocessor(*steps, table, ids, counts), prepared, nodes


def _similarity(edges: sparse.csr_array) -> list[Relation]:
    return [Relation(edges, "similar rows", is_own_reverse=True)]
