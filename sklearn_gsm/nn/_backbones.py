"""Backbones: what a network does before and after it reads the memory."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from sklearn_gsm.graph._fields import Terms
from sklearn_gsm.graph._normalize import (
    balanced_operator,
    gcn_operator,
    mean_operator,
    with_self_loops,
)
from sklearn_gsm.nn._activations import relu_dropout, unit_rows
from sklearn_gsm.nn._hops import NetworkInput, first_rows
from sklearn_gsm.nn._layers import AttentionLayer, Dense, LinearLayer, UserLayer, glorot
from sklearn_gsm.nn._sparse import Operand

# For each direction that a backbone follows, the adjacency and, if it matters, its reverse.
Directions = Sequence[tuple[sparse.csr_array, sparse.csr_array | None]]


class Backbone(nn.Module):
    """Graph layers with ReLU and dropout between them; the last one gives the class scores."""

    has_head = False

    def __init__(
        self,
        make_layer: Callable[[int, int], nn.Module],
        sizes: tuple[int, int, int],
        n_layers: int,
        dropout_rate: float,
    ) -> None:
        super().__init__()
        n_features, self.width, n_classes = sizes
        self.dropout_rate = dropout_rate
        # A lone layer needs a head, because the memory works on hidden vectors.
        self.head = Dense(self.width, n_classes) if self.has_head or n_layers == 1 else None
        outputs = [self.width] * (n_layers - 1) + [n_classes if self.head is None else self.width]
        self.first = make_layer(n_features, self.width)
        self.later = nn.ModuleList(make_layer(self.width, size) for size in outputs[1:])

    def activate(self, values: Tensor) -> Tensor:
        return relu_dropout(values, self.dropout_rate, self.training)

    def start(self, inputs: NetworkInput) -> Tensor:
        """The first hidden vectors, z."""
        return self.activate(self.first(inputs.first.features, inputs.first))

    def embed(self, hidden: Operand, inputs: NetworkInput) -> Operand:
        """The last hidden vectors."""
        n_hidden = len(self.later) - (self.head is None)
        for layer, hop in zip(self.later, inputs.later[:n_hidden], strict=False):
            hidden = self.activate(layer(hidden, hop))
        return hidden

    def classify(self, hidden: Operand, inputs: NetworkInput) -> Tensor:
        """The class scores."""
        if self.head is None:
            return self.later[-1](hidden, inputs.later[-1])
        return self.head(hidden.to_dense())


class DirectedBackbone(Backbone):
    """Neighbours only, without self-loops: unit-length layers, and the maximum over them."""

    has_head = True

    def activate(self, values: Tensor) -> Tensor:
        return unit_rows(super().activate(values))

    def embed(self, hidden: Operand, inputs: NetworkInput) -> Operand:
        strongest = first_rows(hidden := hidden.to_dense(), inputs.n_rows)
        for layer, hop in zip(self.later, inputs.later, strict=True):
            hidden = self.activate(layer(hidden, hop))
            # The maximum, written so because torch.maximum has a slow backward pass.
            strongest = strongest + (first_rows(hidden, inputs.n_rows) - strongest).relu()
        return strongest


class ResidualBackbone(Backbone):
    """``h += f(own vector, neighbours' mean)`` on layer-normalised vectors, from the degree on."""

    has_head = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.degree_weight = glorot(1, self.width)
        self.mixers = nn.ModuleList(Dense(self.width, self.width) for _ in self.later)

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


def backbone_terms(backbone: str, directions: Directions) -> Terms:
    """The matrices that each layer of a backbone multiplies by."""
    adjacency = directions[0][0]
    match backbone:
        case "gcn":
            return [gcn_operator(adjacency)]
        case "gat":
            return [with_self_loops(adjacency)]
        case "sage" | "residual":
            return [*(mean_operator(forward) for forward, _ in directions), None]
        case "directed":
            return [balanced_operator(*pair) for pair in directions]
    raise KeyError(backbone)


def layer_factory(backbone: Any, n_terms: int) -> Callable[[int, int], nn.Module]:
    if callable(backbone):
        return lambda n_inputs, n_outputs: UserLayer(backbone, n_inputs, n_outputs)
    if backbone == "gat":
        return AttentionLayer
    return lambda n_inputs, n_outputs: LinearLayer(n_inputs, n_outputs, n_terms)


def backbone_class(backbone: Any) -> type[Backbone]:
    return {"directed": DirectedBackbone, "residual": ResidualBackbone}.get(backbone, Backbone)
