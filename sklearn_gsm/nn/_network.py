"""GSM-GNN: a backbone with the memory after its first layer."""

from collections.abc import Collection
from functools import partial
from typing import Any

from torch import Tensor, nn

from sklearn_gsm.nn._backbones import backbone_class, layer_factory
from sklearn_gsm.nn._hops import NetworkInput, first_rows
from sklearn_gsm.nn._memory import GraphMemory
from sklearn_gsm.nn._sparse import Deferred, Operand


class GSMNetwork(nn.Module):
    """Class scores for the rows of a ``NetworkInput``.

    ``sizes`` is the number of features, of hidden units and of classes. Without ``paths`` it is
    the plain backbone.
    """

    def __init__(
        self,
        backbone: Any,
        sizes: tuple[int, int, int],
        n_layers: int,
        n_terms: int,
        dropout: float,
        paths: Collection[str],
    ) -> None:
        super().__init__()
        make_layer = layer_factory(backbone, n_terms)
        self.backbone = backbone_class(backbone)(make_layer, sizes, n_layers, dropout)
        self.similar = make_layer(*sizes[:2]) if paths else None
        self.memory = GraphMemory(*sizes[:2], paths) if paths else None

    def forward(self, inputs: NetworkInput) -> Tensor:
        scores = first_rows(self.backbone.classify(self._hidden(inputs), inputs), inputs.n_rows)
        return scores if inputs.repeats is None else scores.index_select(0, inputs.repeats)

    def embed(self, inputs: NetworkInput) -> Tensor:
        """The last hidden vectors of the rows."""
        return self._hidden(inputs).to_dense()[: inputs.n_rows]

    def _hidden(self, inputs: NetworkInput) -> Operand:
        z = self.backbone.start(inputs)
        if self.memory is None or self.similar is None or inputs.similar is None:
            return self.backbone.embed(z, inputs)
        z_similar = Deferred(partial(self.similar, inputs.similar.features, inputs.similar))
        h = Deferred(partial(self.memory, inputs.first.own_features, z, z_similar))
        return self.backbone.embed(h, inputs)
