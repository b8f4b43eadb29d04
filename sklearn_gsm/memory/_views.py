"""Views: the kernels by which the labelled memory compares the ego-graphs of labelled nodes."""

from collections.abc import Iterator
from functools import reduce
from operator import add, mul
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Relation, mean_operator
from sklearn_gsm.ops import SparseOperator, to_tensor
from sklearn_gsm.utils import check_time, row_blocks, squared_norms

WALK_LENGTHS = (2, 4, 6, 8)


class View(Protocol):
    """One kernel for each of ``names``, on a fixed list of nodes. None is ever formed whole."""

    names: list[str]

    def columns(self, places: np.ndarray, mixes: Tensor) -> Tensor:
        """For each row of ``mixes``, the columns at ``places`` of the kernels summed by it."""

    def transposed(self, dual: Tensor, weights: Tensor) -> Tensor:
        """All of ``times`` but its last product, which is what a prediction needs."""

    def times(self, dual: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of the kernels, times ``dual``."""


class FeatureView:
    """``F F^T``, for a dense or sparse matrix F with a row for each node."""

    def __init__(
        self, name: str, features: Tensor | sparse.csr_array, device: torch.device
    ) -> None:
        self.names = [name]
        self.operand = (
            features if isinstance(features, Tensor) else SparseOperator(features, device=device)
        )

    def columns(self, places: np.ndarray, mixes: Tensor) -> Tensor:
        if isinstance(self.operand, Tensor):
            return mixes[:, :, None] * (self.operand @ self.operand[places].T)
        matrix = self.operand.matrix
        used = np.unique(matrix[places].indices)
        operand, others = SparseOperator(matrix[:, used], mixes), matrix[places][:, used].T.tocsc()
        parts = [
            operand @ to_tensor(others[:, some].toarray(), mixes.device)
            for some in row_blocks(len(places), len(used) // 8)
        ]
        return mixes[:, :, None] * torch.cat(parts, 1)

    def transposed(self, dual: Tensor, weights: Tensor) -> Tensor:
        return weights * (self.operand.T @ dual)

    def times(self, dual: Tensor, weights: Tensor) -> Tensor:
        return self.operand @ self.transposed(dual, weights)


class WalkView:
    """``P^t D^-1``: the chance of a walk of t steps between two nodes, over the second's degree.

    P is ``walk_step`` of a relation. The kernels are those for each t of ``WALK_LENGTHS``
    times ``n_hops``.
    """

    def __init__(
        self, edges: Relation, nodes: np.ndarray, n_hops: int, device: torch.device
    ) -> None:
        self.lengths = [n_hops * length for length in WALK_LENGTHS]
        self.names = [f"walks of {length} steps" for length in self.lengths]
        step = walk_step(edges, np.arange(edges.adjacency.shape[0]))
        self.nodes = torch.tensor(nodes, device=device)
        self.step, self.last_step = (
            SparseOperator(each, device=device) for each in (step, step[nodes])
        )
        degrees = edges.members(nodes, both_ways=True).sum(axis=1)
        self.degrees = to_tensor(np.where(degrees > 0, degrees, 1)[:, None], device)

    def columns(self, places: np.ndarray, mixes: Tensor) -> Tensor:
        result = mixes.new_zeros(len(mixes), len(self.nodes), len(places))
        for some in row_blocks(len(places), self.step.shape[0] // 8):
            units = torch.zeros_like(result[0, :, some])
            units[places[some].tolist(), list(range(units.shape[1]))] = 1
            for number, spread in enumerate(self._walk(units)):
                result[:, :, some] += mixes[:, number, None, None] * (self.last_step @ spread)
        return result

    def transposed(self, dual: Tensor, weights: Tensor) -> Tensor:
        return reduce(add, map(mul, weights, self._walk(dual), strict=True))

    def times(self, dual: Tensor, weights: Tensor) -> Tensor:
        return self.last_step @ self.transposed(dual, weights)

    def _walk(self, dual: Tensor) -> Iterator[Tensor]:
        """``P^(t - 1) D^-1 dual`` on all nodes of the graph, for each length t."""
        spread = dual.new_zeros(self.step.shape[0], dual.shape[1])
        spread[self.nodes] = dual / self.degrees
        for n_steps in range(2, self.lengths[-1] + 1):
            check_time()
            spread = self.step @ spread
            if n_steps in self.lengths:
                yield spread


def walk_step(edges: Relation, rows: np.ndarray) -> sparse.csr_array:
    """The chances of a random walk's step from the rows to their members, in either direction."""
    return mean_operator(edges.members(rows, both_ways=True))


def member_rows(relation: Relation, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The rows of ``(A + I) diag(member_weights)`` scaled to length 1, and their former lengths."""
    members = relation.members(rows)
    members.data *= member_weights(relation)[members.indices]
    lengths = np.sqrt(squared_norms(members.astype(np.float64)))
    members.data /= lengths.repeat(np.diff(members.indptr))
    return members, np.where(lengths > 0, lengths, 1)


def member_weights(relation: Relation) -> np.ndarray:
    """A hub is a member of many ego-graphs, so sharing it says less."""
    return (1 + np.diff(relation.reverse.indptr)).astype(np.float32) ** -0.25
