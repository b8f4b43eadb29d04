"""The edges that one layer sees, cut down to the nodes that matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix
from sklearn_gsm.graph._fields import Field
from sklearn_gsm.nn._sparse import Operand, SparseOperator, times, to_operand

# The matrices whose products a layer adds up. None stands for the identity: a node's own row.
Terms = Sequence[sparse.csr_array | None]


class Hop:
    """One step of message passing, into the nodes within ``distance`` hops of a field's rows."""

    def __init__(self, terms: Terms, field: Field, distance: int, like: Tensor) -> None:
        self.n_outputs = field.sizes[distance]
        self.operators = [
            None if term is None else SparseOperator(field.block(term, distance), like)
            for term in terms
        ]

    def multiply(self, x: Operand, weight: Tensor) -> Tensor:
        """The sum of ``term_t @ x @ weight_t``, where the ``weight_t`` stand side by side."""
        product = times(x, weight)
        if len(self.operators) == 1:
            return self._gather(self.operators[0], product)
        parts = product.chunk(len(self.operators), dim=1)
        first, *others = map(self._gather, self.operators, parts)
        return sum(others, first)

    def _gather(self, operator: SparseOperator | None, values: Tensor) -> Tensor:
        return first_rows(values, self.n_outputs) if operator is None else operator @ values

    @cached_property
    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """The first term as PyTorch Geometric's ``edge_index``, its weights and its row offsets."""
        operator = self.operators[0]
        assert operator is not None
        offsets = operator.offsets.long()
        targets = torch.repeat_interleave(offsets.diff())
        return torch.stack([operator.columns.long(), targets]), operator.values, offsets


class InputHop(Hop):
    """The first step, whose input is the constant ``features``."""

    def __init__(
        self, terms: Terms, field: Field, distance: int, features: Matrix, like: Tensor
    ) -> None:
        super().__init__(terms, field, distance, like)
        self.features = to_operand(features[field.nodes], like)

    def multiply(self, x: Operand, weight: Tensor) -> Tensor:
        if not isinstance(self.features, Tensor):
            return super().multiply(x, weight)
        return times(self._gathered, weight.reshape(self._gathered.shape[1], -1))

    @cached_property
    def _gathered(self) -> Tensor:
        """Dense features cross the edges once, not in every epoch."""
        assert isinstance(self.features, Tensor)
        parts = [self._gather(operator, self.features) for operator in self.operators]
        return parts[0] if len(parts) == 1 else torch.stack(parts, dim=2).flatten(1)

    @cached_property
    def own_features(self) -> Operand:
        """The features of the output nodes."""
        if isinstance(self.features, Tensor):
            return self.features[: self.n_outputs]
        return SparseOperator(self.features.matrix[: self.n_outputs], self.features.values)


@dataclass
class NetworkInput:
    """All that a network reads in order to score ``n_rows`` nodes."""

    n_rows: int
    first: InputHop
    later: list[Hop]
    log_degrees: Tensor
    similar: InputHop | None  # the step on the cosine neighbour graph


def first_rows(values: Tensor, n_rows: int) -> Tensor:
    # A slice of everything would still cost a copy in the backward pass.
    return values if len(values) == n_rows else values[:n_rows]


def whole_field(rows: np.ndarray, n_hops: int, n_nodes: int) -> Field:
    """Every node at every layer, ``rows`` first: for layers whose reach is unknown."""
    nodes = np.concatenate([rows, np.setdiff1d(np.arange(n_nodes), rows)])
    return Field(nodes, [n_nodes] * (n_hops + 1), np.argsort(nodes).astype(np.int32))
