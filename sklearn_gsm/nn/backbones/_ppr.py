"""A perceptron on features that were propagated in advance."""

from typing import Any

from scipy import sparse

from sklearn_gsm.graph import Relation, mean_operator
from sklearn_gsm.nn.backbones._base import Backbone, weight_decay_for
from sklearn_gsm.preprocessing import PreparedGraph


class PPR(Backbone):
    """Dense layers on the descriptor "diffused", so that no epoch touches an edge."""

    name = "ppr"
    inputs = "diffused"
    reads_edges = False

    @classmethod
    def defaults(cls, graph: PreparedGraph, n_labels: int, direction: str) -> dict[str, Any]:
        return {"learning_rate": 0.02, "weight_decay": weight_decay_for(n_labels, 0.3)}

    @staticmethod
    def operator(relation: Relation) -> sparse.csr_array:
        """Only the memory's layer on the similar nodes uses it."""
        return mean_operator(relation.adjacency)
