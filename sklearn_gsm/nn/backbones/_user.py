"""A user's own PyTorch Geometric layer as a backbone."""

import inspect
from collections.abc import Callable, Sequence

from torch import Tensor, nn

from sklearn_gsm.graph import Relation, Terms, merge_relations
from sklearn_gsm.nn._hops import Hop, first_rows
from sklearn_gsm.nn._random import OwnGenerators
from sklearn_gsm.nn.backbones._base import Backbone
from sklearn_gsm.ops import Operand


class UserBackbone(Backbone):
    """A stack of the layers that the function ``config.backbone`` makes."""

    is_linear = False
    needs_whole_graph = True

    @classmethod
    def terms(cls, relations: Sequence[Relation]) -> Terms:
        return [merge_relations(relations).adjacency]

    def make_layer(self, n_inputs: int, n_outputs: int) -> nn.Module:
        return UserLayer(self.config.backbone, n_inputs, n_outputs)


class UserLayer(nn.Module):
    """A PyTorch Geometric layer, called as ``layer(x, edge_index)`` on the whole graph."""

    def __init__(
        self, factory: Callable[[int, int], nn.Module], n_inputs: int, n_outputs: int
    ) -> None:
        super().__init__()
        try:
            with OwnGenerators():
                self.layer = factory(n_inputs, n_outputs)
        except TypeError as error:
            raise TypeError(
                f"backbone({n_inputs}, {n_outputs}) failed: {error}. For a layer that takes other "
                "arguments, pass a function: lambda n_in, n_out: ChebConv(n_in, n_out, K=2)."
            ) from error
        self.n_outputs = n_outputs
        self.name = type(self.layer).__name__
        self.takes_weights = "edge_weight" in inspect.signature(self.layer.forward).parameters
        for part in self.layer.modules():
            if getattr(part, "cached", False):
                part.cached = False  # type: ignore[assignment]  # It would ignore a new graph.

    def forward(self, x: Operand, hop: Hop, then: Tensor | None = None) -> Tensor:
        edge_index, weights, _ = hop.edges
        if hop.is_weighted and not self.takes_weights:
            raise ValueError(
                f"The graph has edge weights, but {self.name} takes no edge_weight. Use "
                "backbone='sage' or 'gat', which do, or drop the weights: adjacency=(A != 0)."
            )
        extras = {"edge_weight": weights} if hop.is_weighted else {}
        x = x.to_dense()
        with OwnGenerators():
            output = first_rows(self.layer(x, edge_index, **extras), hop.n_outputs)
        if output.shape[1] != self.n_outputs:
            raise ValueError(
                f"backbone(n_in, {self.n_outputs}) must give {self.n_outputs} columns, but "
                f"{self.name} gave {output.shape[1]}. With several heads, pass concat=False."
            )
        return output if then is None else output @ then
