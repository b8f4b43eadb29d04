"""Prepare a user's ``Graph``: with its own links, or as a table."""

import numpy as np
import torch

from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing._graph_preprocessor import GraphPreprocessor, fit_graph_preprocessor
from sklearn_gsm.preprocessing._prepared import PreparedGraph
from sklearn_gsm.preprocessing._supervision import Supervision
from sklearn_gsm.preprocessing._table_preprocessor import TablePreprocessor, fit_table_preprocessor

type Preprocessor = GraphPreprocessor | TablePreprocessor


def fit_preprocessor(
    graph: Graph,
    automatic: bool,
    n_neighbors: int,
    device: torch.device,
    supervision: Supervision | None = None,
) -> tuple[Preprocessor, PreparedGraph, np.ndarray]:
    """The preprocessor, the prepared graph, and the node in it of each row of the whole graph."""
    if graph.adjacency is None and not graph.key_columns:
        return fit_table_preprocessor(graph, automatic, n_neighbors, device, supervision)
    return *fit_graph_preprocessor(graph, automatic, device, supervision), np.arange(graph.n_nodes)
