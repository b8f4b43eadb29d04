"""Layers that several backbones use.

A graph layer is called as ``layer(x, hop, then)``. x has a row for each node that the hop reads,
and the result one for each of its output nodes. Given a matrix ``then``, the layer returns its
output times that, and multiplies the weights by it first where that is cheaper.
"""

import torch
from torch import Tensor, nn

from sklearn_gsm.nn._hops import Hop
from sklearn_gsm.nn._random import generator_for
from sklearn_gsm.ops import CPU, Operand, times


def glorot(n_inputs: int, n_outputs: int) -> nn.Parameter:
    """A new weight matrix, uniform as in Glorot and Bengio 2010, from this thread's generator."""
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
            return hop.multiply(x, self.weight) + self.bias
        folded = times(self.weight.view(-1, len(then)), then).reshape(len(self.weight), -1)
        return hop.multiply(x, folded) + self.bias @ then
