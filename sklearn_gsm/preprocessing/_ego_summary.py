"""A few dense vectors that sum up a node's ego-graph, for candidates that are not networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Relation, mean_operator, receptive_field
from sklearn_gsm.ops import Operand, SparseOperator, propagate
from sklearn_gsm.preprocessing._prepared import PreparedGraph
from sklearn_gsm.preprocessing._projection import RANK, Projection
from sklearn_gsm.utils import saved

ReadRows = Callable[[np.ndarray], Operand]


def mean_operators(relations: Sequence[Relation]) -> list[sparse.csr_array]:
    """For each relation, the matrix that takes the mean of a node's neighbours."""
    return [mean_operator(relation.adjacency) for relation in relations]


@saved("ego summary", "reduction direction n_hops has_degrees")
@dataclass
class EgoSummary:
    """Gives "own" features, the "neighbors'" mean within ``n_hops``, and log "degrees".

    The last two have a part for each relation and, if ``direction`` is "both", for its reverse. A
    graph without edges of its own has a ``direction`` of None, and only the first. Degrees are left
    out where they are among the features already.
    """

    reduction: Projection | None
    direction: str | None
    n_hops: int
    has_degrees: bool

    @classmethod
    def fit(
        cls, graph: PreparedGraph, n_hops: int, max_width: int = RANK, rank: int = RANK
    ) -> Self:
        """Features of more than ``max_width`` columns are reduced to ``rank`` of them."""
        reduction = direction = None
        if graph.features.shape[1] > max_width:
            whole = Projection.reducing(graph.features)
            reduction = Projection([whole.matrices[0][:, :rank]], whole.offset[:rank])
        if not graph.is_table and graph.edges.adjacency.nnz:
            direction = "both" if graph.edges.is_directed else "out"
        return cls(reduction, direction, n_hops, not graph.has_structure_features)

    def transform(
        self, graph: PreparedGraph, rows: np.ndarray, features: ReadRows | None = None
    ) -> dict[str, Tensor]:
        """The vectors of distinct ``rows``, differentiable in what ``features(nodes)`` returns."""
        means = [] if self.direction is None else graph.terms(mean_operators, self.direction)
        field = receptive_field(means, rows, self.n_hops, graph.n_nodes)
        operand = graph.feature_rows(field.nodes) if features is None else features(field.nodes)
        own = (
            operand.to_dense()
            if self.reduction is None
            else self.reduction.project([operand], graph.device, graph.dtype)
        )
        if self.direction is None:
            return {"own": own}
        neighbors = []
        for term in filter(sparse.issparse, field.terms):
            # Each further hop counts as much as all those before it.
            steps = [SparseOperator(field.block(term, hop), own) for hop in range(self.n_hops)]
            neighbors.append(steps[0] @ propagate(reversed(steps[1:]), own, teleport=0.5))
        joined = neighbors[0] if len(neighbors) == 1 else torch.cat(neighbors, 1)  # cat would copy.
        summaries = {"own": own[: len(rows)], "neighbors": joined}
        if not self.has_degrees:
            return summaries
        degrees = []
        for mean in filter(sparse.issparse, means):
            logs = np.log1p(np.diff(mean.indptr), dtype=np.float32)
            degrees += [logs[rows], mean[rows] @ logs]
        return summaries | {"degrees": graph.to_tensor(np.column_stack(degrees))}
