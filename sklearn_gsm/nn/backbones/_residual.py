"""A deep network with skip connections."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_gsm.nn._config import NetworkConfig
from sklearn_gsm.nn._hops import NetworkInput, first_rows
from sklearn_gsm.nn._layers import Dense, glorot
from sklearn_gsm.nn.backbones._base import affordable_depth
from sklearn_gsm.nn.backbones._sage import GraphSAGE
from sklearn_gsm.ops import Operand
from sklearn_gsm.preprocessing import PreparedGraph


class Residual(GraphSAGE):
    """``h += Dense(relu(GraphSAGE(LayerNorm(h))))``. The first layer also reads the degree."""

    name = "residual"
    has_head = True

    def __init__(
        self, config: NetworkConfig, n_features: int, n_outputs: int, n_terms: int
    ) -> None:
        super().__init__(config, n_features, n_outputs, n_terms)
        self.degree_weight = glorot(1, self.width)
        self.mixers = nn.ModuleList(Dense(self.width, self.width) for _ in self.later)

    @classmethod
    def defaults(cls, graph: PreparedGraph, n_labels: int, direction: str) -> dict[str, Any]:
        # Twice the usual distance between two nodes of a random graph with these degrees.
        degree = max(graph.edges.adjacency.nnz / graph.n_nodes, 2)
        depth = np.clip(round(2 * np.log(graph.n_nodes) / np.log(degree)), 3, 10)
        return {
            "direction": "both" if graph.edges.is_directed else "out",
            "n_layers": affordable_depth(int(depth), 32, graph.n_nodes),
            "hidden_size": 32,
            "dropout": 0.2,
            "max_epochs": 400,
            "patience": 120,
        }

    def start(self, inputs: NetworkInput) -> Tensor:
        values = self.first(inputs.first.features, inputs.first)
        return self.activate(torch.addmm(values, inputs.log_degrees, self.degree_weight))

    def embed(self, hidden: Operand, inputs: NetworkInput) -> Operand:
        hidden = hidden.to_dense()
        for layer, mixer, hop in zip(self.later, self.mixers, inputs.later, strict=True):
            update = self.activate(layer(functional.layer_norm(hidden, [self.width]), hop))
            assert isinstance(mixer, Dense)
            own = first_rows(hidden, hop.n_outputs)
            hidden = torch.addmm(own, update, mixer.weight.T).add_(mixer.bias)
        return functional.layer_norm(hidden, [self.width])
