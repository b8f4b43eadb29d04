"""Cut out of a graph what a network reads in order to score some rows."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from sklearn_gsm.graph import Field, Relation, Sampler, Terms, receptive_field, whole_field
from sklearn_gsm.nn._config import NetworkConfig
from sklearn_gsm.nn._hops import Hop, InputHop, NetworkInput
from sklearn_gsm.nn.backbones import backbone_class
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.utils import thresholds


class ReceptiveFields:
    """Makes the ``NetworkInput`` for any rows of one graph, for networks of one configuration."""

    def __init__(self, config: NetworkConfig, graph: PreparedGraph) -> None:
        self.config, self.graph = config, graph
        self.backbone, self.vectors = backbone_class(config.backbone), graph.vectors(config.inputs)
        self.terms: Terms = [None]
        if self.backbone.reads_edges:
            self.terms = graph.terms(self.backbone.terms, config.direction)

    def cut(
        self, rows: np.ndarray, rng: np.random.Generator | None = None, first_only: bool = False
    ) -> NetworkInput:
        """The input for ``rows``: exact or, given ``rng``, with sampled neighbours.

        With ``first_only``, it reaches only as far as the first hidden vectors need.
        """
        graph, repeats = self.graph, None
        if graph.is_table:  # Equal rows of a table are one node, with a label for each.
            places, rows = pd.factorize(rows)
            if len(rows) < len(places):
                repeats = torch.as_tensor(places, device=graph.device)
        depth = 1 if first_only else self.config.n_layers
        field = self._field(rows, depth, rng)
        first = InputHop(field, depth - 1, self.vectors, graph.device, graph.dtype)
        later = [Hop(field, hops, graph.device, graph.dtype) for hops in reversed(range(depth - 1))]
        nodes, offsets = field.nodes[: first.n_outputs], graph.edges.adjacency.indptr
        degrees = graph.to_tensor(np.log1p(offsets[nodes + 1] - offsets[nodes])[:, None])
        similar = self._similar(nodes) if self.config.paths and not first_only else None
        return NetworkInput(len(rows), first, later, degrees, similar, repeats)

    def is_too_large(self, rows: np.ndarray) -> bool:
        """Whether the exact field of ``rows`` is too large to train on in every epoch."""
        is_whole, depth = self.backbone.needs_whole_graph, self.config.n_layers
        width = self.vectors.shape[1] * (is_whole or not sparse.issparse(self.vectors))

        def exceeds(sizes: list[int]) -> bool:
            n_read = sizes[-2] if self.backbone.is_linear else sizes[-1]
            n_hidden = sum(sizes[:-1]) + is_whole * self.graph.edges.adjacency.nnz // 4
            return (
                n_hidden * self.config.hidden_size > thresholds.MAX_HIDDEN_VALUES
                or n_read * width * len(self.terms) > thresholds.MAX_GATHERED
            )

        return exceeds([self.graph.n_nodes] * (depth + 1)) and exceeds(
            self._field(pd.unique(rows), depth, None).sizes
        )

    def _field(self, rows: np.ndarray, depth: int, rng: np.random.Generator | None) -> Field:
        """The nodes within ``depth`` hops of distinct ``rows``, and the edges among them."""
        is_whole, n_nodes = self.backbone.needs_whole_graph, self.graph.n_nodes
        if rng is None:
            return (whole_field if is_whole else receptive_field)(self.terms, rows, depth, n_nodes)
        field = receptive_field(self.terms, rows, depth, n_nodes, Sampler(rng, not is_whole))
        return field.flattened() if is_whole else field

    def _similar(self, rows: np.ndarray) -> InputHop:
        """The step of equation 2, on a graph of just the rows and their most similar nodes."""
        graph, config = self.graph, self.config
        neighbors = graph.nearest_neighbors(config.inputs, config.n_neighbors, rows)
        is_other = np.zeros(graph.n_nodes, dtype=bool)
        is_other[neighbors] = True
        is_other[rows] = False
        nodes = np.concatenate([rows, np.flatnonzero(is_other)])
        size, k = len(nodes), neighbors.shape[1]
        places = np.empty(graph.n_nodes, dtype=np.int32)
        places[nodes] = np.arange(size)
        # The other nodes only have to have the right degree, so they all point at the first row.
        columns = np.zeros(size * k, dtype=np.int32)
        columns[: neighbors.size] = places[neighbors.ravel()]
        parts = (np.ones(size * k, np.float32), columns, np.arange(size + 1, dtype=np.int32) * k)
        similar = Relation(sparse.csr_array(parts, shape=(size, size)), is_own_reverse=True)
        # The layer has as many terms as the backbone's, so it stands in for each relation.
        relations = similar.oriented(config.direction) * len(graph.relations)
        terms = self.backbone.terms(relations if self.backbone.reads_edges else [similar])
        field = Field(nodes, [len(rows), size], terms)
        return InputHop(field, 0, self.vectors, graph.device, graph.dtype)
