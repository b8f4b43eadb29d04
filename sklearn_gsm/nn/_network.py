"""GSM-GNN: a backbone with the memory after its first layer."""

from functools import partial

from torch import Tensor, nn

from sklearn_gsm.nn._config import NetworkConfig
from sklearn_gsm.nn._hops import NetworkInput, first_rows
from sklearn_gsm.nn._memory import GraphMemory
from sklearn_gsm.nn._receptive_fields import ReceptiveFields
from sklearn_gsm.nn.backbones import backbone_class
from sklearn_gsm.ops import LazyMatrix, Operand
from sklearn_gsm.preprocessing import PreparedGraph


class GSMNetwork(nn.Module):
    """Gives the scores, of shape (n_rows, n_outputs), for the rows of a ``NetworkInput``.

    Without ``config.paths`` it is the plain backbone. The graph only gives the sizes and the
    device, so a network runs on any other graph with the same columns and relations.
    """

    def __init__(self, config: NetworkConfig, graph: PreparedGraph, n_outputs: int) -> None:
        super().__init__()
        sizes = graph.vectors(config.inputs).shape[1], config.hidden_size
        n_terms = len(ReceptiveFields(config, graph).terms)
        self.backbone = backbone_class(config.backbone)(config, sizes[0], n_outputs, n_terms)
        self.similar = self.backbone.make_layer(*sizes) if config.paths else None
        self.memory = GraphMemory(*sizes, config.paths) if config.paths else None
        self.to(graph.device, graph.dtype)

    def forward(self, inputs: NetworkInput) -> Tensor:
        """The scores of the rows, with a repeated row's repeated."""
        scores = first_rows(self.backbone.scores(self._hidden(inputs), inputs), inputs.n_rows)
        return scores if inputs.repeats is None else scores.index_select(0, inputs.repeats)

    def embed(self, inputs: NetworkInput) -> Tensor:
        """The last hidden vectors of the rows."""
        return self._hidden(inputs).to_dense()[: inputs.n_rows]

    def _hidden(self, inputs: NetworkInput) -> Operand:
        """Equations 1 to 10 of the paper, followed by any further hidden layers."""
        z = self.backbone.start(inputs)
        if self.memory is None or self.similar is None or inputs.similar is None:
            return self.backbone.embed(z, inputs)
        # Both are only ever multiplied by narrow matrices, which is far cheaper than forming them.
        z_similar = LazyMatrix(partial(self.similar, inputs.similar.features, inputs.similar))
        h = LazyMatrix(partial(self.memory, inputs.first.own_features, z, z_similar))
        return self.backbone.embed(h, inputs)
