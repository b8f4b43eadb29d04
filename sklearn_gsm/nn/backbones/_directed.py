"""A deep network for graphs whose neighbours differ from the node."""

from typing import Any

from scipy import sparse
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.graph import Relation, balanced_operator
from sklearn_gsm.nn._hops import NetworkInput, first_rows
from sklearn_gsm.nn.backbones._base import Backbone, affordable_depth
from sklearn_gsm.ops import Operand
from sklearn_gsm.preprocessing import PreparedGraph


class Directed(Backbone):
    """Layers without self-loops, and with separate weights for each direction of the edges.

    Each layer's vectors are scaled to length 1, and the head reads their maximum over the layers.
    """

    name = "directed"
    has_head = True
    needs_direction = True

    @classmethod
    def defaults(cls, graph: PreparedGraph, n_labels: int, direction: str) -> dict[str, Any]:
        return {
            "direction": direction if graph.edges.is_directed else "out",
            "n_layers": affordable_depth(4, 64, graph.n_nodes),
            "dropout": 0.1,
            "max_epochs": 400,
            "patience": 60,
        }

    @staticmethod
    def operator(relation: Relation) -> sparse.csr_array:
        return balanced_operator(relation.adjacency, relation.reverse)

    def activate(self, values: Tensor) -> Tensor:
        return functional.normalize(super().activate(values), eps=1e-6)

    def embed(self, hidden: Operand, inputs: NetworkInput) -> Operand:
        strongest = first_rows(hidden := hidden.to_dense(), inputs.n_rows)
        for layer, hop in zip(self.later, inputs.later, strict=True):
            hidden = self.activate(layer(hidden, hop))
            # The maximum, written so because torch.maximum has a slow backward pass.
            strongest = strongest + (first_rows(hidden, inputs.n_rows) - strongest).relu()
        return strongest
