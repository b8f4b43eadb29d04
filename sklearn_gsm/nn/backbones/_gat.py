"""The graph attention network."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_gsm.graph import Relation, Terms, merge_relations, with_self_loops
from sklearn_gsm.nn._hops import Hop, InputHop
from sklearn_gsm.nn._layers import glorot
from sklearn_gsm.nn.backbones._base import Backbone
from sklearn_gsm.ops import Operand, times

# This is the first import of PyTorch Geometric. It warns of a torch function that it uses itself.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "`torch.jit.script` is", FutureWarning)
    from torch_geometric.utils import softmax


class GAT(Backbone):
    """One attention head over a node and all its neighbours (Veličković et al. 2018)."""

    name = "gat"
    is_linear = False

    @classmethod
    def terms(cls, relations: Sequence[Relation]) -> Terms:
        return [with_self_loops(merge_relations(relations).adjacency)]

    def make_layer(self, n_inputs: int, n_outputs: int) -> nn.Module:
        return AttentionLayer(n_inputs, n_outputs)


class AttentionLayer(nn.Module):
    """``GATConv`` with one head; the log of an edge's weight is added to its attention score."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.weight = glorot(n_inputs, n_outputs)
        self.attention = glorot(2, n_outputs)
        self.bias = nn.Parameter(torch.zeros(n_outputs))

    def forward(self, x: Operand, hop: Hop, then: Tensor | None = None) -> Tensor:
        (sources, targets), weights, offsets = hop.edges
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        if then is not None:
            weight, bias = weight @ then, bias @ then
        to_scores = self.weight @ self.attention.T
        # Narrow constant features are mixed as they are, which needs no gradient for them.
        mixes_first = isinstance(hop, InputHop) and isinstance(x, Tensor) and len(weight) <= 128
        if mixes_first:
            values, terms = x.to_dense(), times(x, to_scores)
        else:
            terms, values = times(x, torch.cat([to_scores, weight], 1)).tensor_split([2], 1)
        as_source, as_target = terms.T.contiguous()
        scores = as_source.index_select(0, sources) + as_target.index_select(0, targets)
        shares = softmax(functional.leaky_relu(scores, 0.2) + weights.log(), ptr=offsets)
        mixed = functional.embedding_bag(
            sources,
            values.contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=shares,
            include_last_offset=True,
        )
        return torch.addmm(bias, mixed, weight) if mixes_first else mixed + bias
