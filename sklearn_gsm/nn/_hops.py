"""The edges that one layer sees, cut down to the nodes that matter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Field
from sklearn_gsm.ops import Operand, SparseOperator, rows_operand, times, to_tensor
from sklearn_gsm.utils import Features, thresholds


class Hop:
    """One step of message passing, into the nodes within ``distance`` hops of a field's rows."""

    def __init__(
        self, field: Field, distance: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.n_outputs = field.sizes[distance]
        self.operators = [
            None
            if term is None
            else SparseOperator(field.block(term, distance), device=device, dtype=dtype)
            for term in field.terms
        ]

    def multiply(self, x: Operand, weight: Tensor) -> Tensor:
        """The sum of ``term_t @ x @ weight_t``, where the ``weight_t`` stand side by side."""
        n_terms = len(self.operators)
        is_narrowing = n_terms * len(weight) > weight.shape[1]
        if isinstance(x, Tensor) and 2 * self.n_outputs < len(x) and not is_narrowing:
            # Few rows go out, so they are gathered first.
            gathered = (self._gather(operator, x) for operator in self.operators)
            return reduce(add, map(times, gathered, weight.chunk(n_terms, dim=1), strict=True))
        product = times(x, weight)
        parts = [product] if n_terms == 1 else product.chunk(n_terms, dim=1)
        return reduce(add, map(self._gather, self.operators, parts, strict=True))

    def _gather(self, operator: SparseOperator | None, values: Tensor) -> Tensor:
        """``operator @ values``, where None is the identity on the output nodes."""
        return first_rows(values, self.n_outputs) if operator is None else operator @ values

    @cached_property
    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """The first term as PyTorch Geometric's ``edge_index``, its weights and its row offsets."""
        operator = self.operators[0]
        assert operator is not None
        offsets = operator.offsets.long()
        targets = torch.repeat_interleave(offsets.diff(), output_size=len(operator.columns))
        return torch.stack([operator.columns.long(), targets]), operator.values, offsets

    @cached_property
    def is_weighted(self) -> bool:
        """Whether any edge has a weight other than 1."""
        return any(o is not None and (o.matrix.data != 1).any() for o in self.operators)


class InputHop(Hop):
    """The first step, whose input is the constant ``features``. Large ones are read in blocks."""

    def __init__(
        self,
        field: Field,
        distance: int,
        features: Features,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        super().__init__(field, distance, device, dtype)
        self.source, self.nodes, self.placement = features, field.nodes, (device, dtype)
        self.features = rows_operand(features, field.nodes, device, dtype)
        size = self.n_outputs * features.shape[1] * len(self.operators)
        self.gathers_ahead = not sparse.issparse(features) and size <= thresholds.MAX_GATHERED

    def read_from(self, features: Callable[[np.ndarray], Operand]) -> None:
        """Take the features of the nodes from this function instead, anew in every pass."""
        self.features, self.gathers_ahead = features(self.nodes), False
        self.own_features = features(self.nodes[: self.n_outputs])

    def multiply(self, x: Operand, weight: Tensor) -> Tensor:
        """As ``Hop.multiply``, for x that is this hop's ``features``."""
        if not self.gathers_ahead:
            return super().multiply(x, weight)
        return times(self._gathered, weight.reshape(self._gathered.shape[1], -1))

    @cached_property
    def _gathered(self) -> Tensor:
        """Dense features cross the edges once, not in every epoch."""
        parts = [self._gather_features(operator) for operator in self.operators]
        return parts[0] if len(parts) == 1 else torch.stack(parts, dim=2).flatten(1)

    def _gather_features(self, operator: SparseOperator | None) -> Tensor:
        """``operator @ features``, a block of the features at a time if they are large."""
        if operator is None:
            return self.own_features.to_dense()
        if isinstance(self.features, Tensor):
            return operator @ self.features
        total = operator.values.new_zeros(self.n_outputs, self.source.shape[1])
        step = max(thresholds.MAX_COPIED // self.source.shape[1], 1)
        for start in range(0, len(self.nodes), step):
            part = SparseOperator(operator.matrix[:, start : start + step], total)
            total += part @ to_tensor(
                self.source[self.nodes[start : start + step]], *self.placement
            )
        return total

    @cached_property
    def own_features(self) -> Operand:
        """The features of the output nodes."""
        if self.n_outputs == len(self.nodes):
            return self.features
        return rows_operand(self.source, self.nodes[: self.n_outputs], *self.placement)


@dataclass
class NetworkInput:
    """All that a network reads in order to score ``n_rows`` nodes: a hop for each layer."""

    n_rows: int
    first: InputHop
    later: list[Hop]
    log_degrees: Tensor
    similar: InputHop | None  # the step on the cosine neighbour graph
    repeats: Tensor | None  # if some nodes are to be scored several times, the node of each score


def first_rows(values: Tensor, n_rows: int) -> Tensor:
    """``values[:n_rows]``. A slice of everything would still cost a copy in the backward pass."""
    return values if len(values) == n_rows else values[:n_rows]
