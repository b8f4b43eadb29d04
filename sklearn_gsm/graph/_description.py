"""A graph in words: for its ``repr``, and for estimators that cannot read all of it."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sklearn_gsm.graph._adjacency import is_directed

if TYPE_CHECKING:
    from sklearn_gsm.graph._graph import Graph


def describe_graph(graph: Graph) -> str:
    whole = len(graph) == graph.n_nodes
    nodes = ("" if whole else f"{len(graph):,} of ") + f"{graph.n_nodes:,} nodes"
    relations = "".join(f", {each}" for each in describe_relations(graph))
    if graph.adjacency is None:
        return f"Graph({nodes}{relations or ', no edges'}, {graph.shape[1]:,} features)"
    directed = is_directed(graph.adjacency)
    n_edges = graph.adjacency.nnz if directed else sparse.triu(graph.adjacency).nnz
    kind = "directed" if directed else "undirected"
    if (graph.adjacency.data != 1).any():
        kind += " weighted"
    n_components, component = connected_components(graph.adjacency, directed=False)
    n_isolated = np.sum(np.bincount(component) == 1)
    return (
        f"Graph({nodes}, {n_edges:,} {kind} edges{relations}, {graph.shape[1]:,} features, "
        f"{n_isolated:,} isolated nodes, {n_components:,} components)"
    )


def refuse_relations(graph: Graph, user: str) -> None:
    """For a ``user`` that reads nothing but features and an adjacency."""
    if relations := describe_relations(graph):
        raise ValueError(
            f"{user} reads one kind of edge without columns, but this graph has "
            f"{' and '.join(relations)}. Build it without link_by=, edge_type= and edge_features=."
        )


def describe_relations(graph: Graph) -> list[str]:
    """What the graph has beyond features and an adjacency."""
    described = []
    if graph.edge_types is not None:
        described.append(f"edge kinds by {graph.edge_types.name!r}")
    if graph.edge_features is not None:
        described.append("{1:,} edge column(s) in {0:,} rows".format(*graph.edge_features.shape))
    if graph.key_columns:
        described.append(f"links by {list(graph.key_columns)}")
    return described
