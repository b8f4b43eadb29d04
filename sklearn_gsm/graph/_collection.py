"""Many small graphs as one."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_gsm.graph._description import refuse_relations
from sklearn_gsm.graph._graph import Graph
from sklearn_gsm.utils import stack_rows


def merge_graphs(graphs: Any) -> tuple[Graph, np.ndarray]:
    """The graphs side by side, and the row at which each starts, followed by the last's end."""
    if isinstance(graphs, Graph) or not hasattr(graphs, "__len__") or not len(graphs):
        raise ValueError("X must be a list with a Graph for each sample: [Graph(X, A), ...].")
    graphs = list(graphs)
    for number, graph in enumerate(graphs):
        if not isinstance(graph, Graph):
            raise TypeError(
                f"X[{number}] is a {type(graph)}, not a Graph of this library. Convert it with "
                "Graph(X, A), Graph.from_networkx or Graph.from_pyg."
            )
        refuse_relations(graph, "GraphClassifier")
        if not 0 < len(graph) == graph.n_nodes:
            raise ValueError(
                f"X[{number}] has {len(graph)} of {graph.n_nodes} nodes in view, but must be a "
                "whole graph with nodes. For a subgraph use Graph(X[rows], A[rows][:, rows])."
            )
        if (graph.features is None) != (graphs[0].features is None):
            raise ValueError(
                f"Only one of X[0] and X[{number}] has features. Give all or none some."
            )
    first, features = graphs[0], None
    if first.features is not None:
        named = ((g.features, f"The nodes of X[{number}]") for number, g in enumerate(graphs))
        features = stack_rows(*(first._aligned(*each) for each in named))
    blocks = [
        sparse.csr_array((len(g),) * 2) if g.adjacency is None else g.adjacency for g in graphs
    ]
    merged = Graph(features, sparse.block_diag(blocks, format="csr"))
    merged.feature_names = first.feature_names
    return merged, np.cumsum([0, *map(len, graphs)])
