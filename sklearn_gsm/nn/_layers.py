"""Graph layers. Each computes ``layer(x, hop) @ then``, folding ``then`` in where it can."""

import inspect
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import softmax

from sklearn_gsm.nn._hops import Hop, InputHop, add_to, first_rows
from sklearn_gsm.nn._random import CPU, OwnGenerators, generator_for
from sklearn_gsm.nn._sparse import Operand, times


def glorot(n_inputs: int, n_outputs: int) -> nn.Parameter:
    weight = torch.empty(n_inputs, n_outputs, dtype=torch.float32, device=CPU)
    return nn.Parameter(nn.init.xavier_uniform_(weight, generator=generator_for(CPU)))


class Dense(nn.Linear):
    """``torch.nn.Linear``, whose initial weights come from this thread's generator."""

    def __init__(self, n_inputs: int, n_outputs: int, bias: bool = True) -> None:
        super().__init__(n_inputs, n_outputs, bias, CPU, torch.float32)

    def reset_parameters(self) -> None:
        bound = self.in_features**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator_for(CPU))


class LinearLayer(nn.Module):
    """``sum_t term_t @ x @ W_t + b``: GCN, GraphSAGE or a plain layer, by the hop's terms."""

    def __init__(self, n_inputs: int, n_outputs: int, n_terms: int = 1) -> None:
        super().__init__()
        self.weight = glorot(n_inputs, n_terms * n_outputs)
        self.bias = nn.Parameter(torch.zeros(n_outputs))

    def forward(self, x: Operand, hop: Hop, then: Tensor | None = None) -> Tensor:
        if then is None:
            return add_to(hop.multiply(x, self.weight), self.bias)
        folded = times(self.weight.view(-1, len(then)), then).reshape(len(self.weight), -1)
        return hop.multiply(x, folded) + self.bias @ then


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
