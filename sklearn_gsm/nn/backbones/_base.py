"""What every backbone provides."""

from collections.abc import Sequence
from typing import Any, ClassVar

from scipy import sparse
from torch import Tensor, nn

from sklearn_gsm.graph import Relation, Terms
from sklearn_gsm.nn._activations import relu_dropout
from sklearn_gsm.nn._config import NetworkConfig
from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._layers import Dense, LinearLayer
from sklearn_gsm.ops import Operand
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.utils import thresholds


class Backbone(nn.Module):
    """A stack of graph layers, with ReLU and dropout between them. The last one gives the scores.

    By default a layer is ``sum_t T_t x W_t + b``, with a matrix T from ``operator`` for each
    relation and direction. The memory is read between ``start`` and ``embed``.

    Attributes
    ----------
    name : str
        The value of the estimators' ``backbone`` parameter.
    inputs : str
        What it reads of each node: "features", or the name of a descriptor.
    root_weight : bool
        Whether a layer also has a term for the node's own vector.
    has_head : bool
        Whether a dense layer, not the last graph layer, gives the scores.
    reads_edges : bool
        False if no layer gathers from other nodes.
    is_linear : bool
        Whether a layer is linear in its input, so that features can cross the edges in advance.
    needs_whole_graph : bool
        Whether a layer may reach further than one hop.
    needs_direction : bool
        Whether ``defaults`` reads the direction that the probe finds.
    """

    name: ClassVar[str]
    inputs: ClassVar[str] = "features"
    root_weight: ClassVar[bool] = False
    has_head: ClassVar[bool] = False
    reads_edges: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True
    needs_whole_graph: ClassVar[bool] = False
    needs_direction: ClassVar[bool] = False

    def __init__(
        self, config: NetworkConfig, n_features: int, n_outputs: int, n_terms: int
    ) -> None:
        super().__init__()
        self.config, self.n_terms, self.width = config, n_terms, config.hidden_size
        # A lone layer needs a head, because the memory works on hidden vectors.
        self.head = Dense(self.width, n_outputs) if self.has_head or config.n_layers == 1 else None
        sizes = [self.width] * (config.n_layers - 1) + [self.width if self.head else n_outputs]
        self.first = self.make_layer(n_features, self.width)
        self.later = nn.ModuleList(self.make_layer(self.width, size) for size in sizes[1:])

    @classmethod
    def defaults(cls, graph: PreparedGraph, n_labels: int, direction: str) -> dict[str, Any]:
        """The fields of ``NetworkConfig`` that suit this backbone, unless the user gives them."""
        return {"weight_decay": weight_decay_for(n_labels, 0.1)}

    @staticmethod
    def operator(relation: Relation) -> sparse.csr_array:
        """The matrix by which a layer gathers along one relation, of the adjacency's shape."""
        raise NotImplementedError

    @classmethod
    def terms(cls, relations: Sequence[Relation]) -> Terms:
        """All the matrices of a layer. None stands for the identity."""
        return [*map(cls.operator, relations), *[None] * cls.root_weight]

    def make_layer(self, n_inputs: int, n_outputs: int) -> nn.Module:
        """A new layer, which is called as those in ``nn/_layers.py`` are."""
        return LinearLayer(n_inputs, n_outputs, self.n_terms)

    def activate(self, values: Tensor) -> Tensor:
        """What follows each hidden layer."""
        return relu_dropout(values, self.config.dropout, self.training)

    def start(self, inputs: NetworkInput) -> Tensor:
        """The first hidden vectors, z."""
        return self.activate(self.first(inputs.first.features, inputs.first))

    def embed(self, hidden: Operand, inputs: NetworkInput) -> Operand:
        """The last hidden vectors, from the first."""
        n_hidden = len(self.later) - (self.head is None)
        for layer, hop in zip(self.later, inputs.later[:n_hidden], strict=False):
            hidden = self.activate(layer(hidden, hop))
        return hidden

    def scores(self, hidden: Operand, inputs: NetworkInput) -> Tensor:
        """The scores, from the last hidden vectors."""
        if self.head is None:
            return self.later[-1](hidden, inputs.later[-1])
        return self.head(hidden.to_dense())


def weight_decay_for(n_labels: int, strength: float) -> float:
    """The decay that puts the same prior on the weights, however many labels stand against it."""
    return min(strength / n_labels, 5e-3)


def affordable_depth(wanted: int, hidden_size: int, n_nodes: int) -> int:
    """Sampled neighbourhoods thin out with depth, so a large graph gets fewer layers."""
    return min(wanted, max(thresholds.MAX_HIDDEN_VALUES // (n_nodes * hidden_size), 3))
