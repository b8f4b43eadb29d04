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
from sklearn_gsm.utils import row_sample, saved

ReadRows = Callable[[np.ndarray], Operand]


def mean_operators(relations: Sequence[Relation]) -> list[sparse.csr_array]:
    """For each relation, the matrix that takes the mean of a node's neighbours."""
    return [mean_operator(relation.adjacency) for relation in relations]


@saved("ego summary", "kept reduction direction n_hops has_degrees")
@dataclass
class EgoSummary:
    """Gives "own" features, the "neighbors'" mean within ``n_hops``, and log "degrees".

    The last two have a part for each relation and, if ``direction`` is "both", for its reverse. A
    graph without edges of its own has a ``direction`` of None, and only the first. Degrees are left
    out where they are among the features already. With several relations, each has
    neighbours under a name of its own. If only categories, lists and text are reduced, they are the
    "items", and the columns that are ``kept`` as they stand are "own".
    """

    kept: np.ndarray | None
    reduction: Projection | None
    direction: str | None
    n_hops: int
    has_degrees: bool

    @classmethod
    def fit(
        cls,
        graph: PreparedGraph,
        n_hops: int,
        max_width: int = RANK,
        rank: int = RANK,
        n_common: int = 0,
    ) -> Self:
        """Features of more than ``max_width`` columns are reduced to ``rank`` of them.

        Numbers beside items are kept, and so are the ``n_common`` commonest items.
        """
        kept = reduction = direction = items = None
        if graph.item_columns:
            items = np.sort(np.concatenate([*graph.item_columns.values()]))
            counts = (row_sample(graph.features) != 0).sum(axis=0)[items]
            common = items[np.argsort(-counts, kind="stable")[:n_common]]
            kept = np.union1d(np.delete(np.arange(graph.features.shape[1]), items), common)
            kept = kept if len(kept) else None
        if items is not None or graph.features.shape[1] > max_width:
            whole = Projection.reducing(graph.features, None if kept is None else items)
            reduction = Projection([whole.matrices[0][:, :rank]], whole.offset[:rank])
        if not graph.is_table and graph.edges.adjacency.nnz:
            direction = "both" if graph.edges.is_directed else "out"
        has_degrees = not (graph.has_structure_features or graph.edges.is_key)
        return cls(kept, reduction, direction, n_hops, has_degrees)

    def transform(
        self, graph: PreparedGraph, rows: np.ndarray, features: ReadRows | None = None
    ) -> dict[str, Tensor]:
        """The vectors of distinct ``rows``, differentiable in what ``features(nodes)`` returns."""
        means = [] if self.direction is None else graph.terms(mean_operators, self.direction)
        field = receptive_field(means, rows, self.n_hops, graph.n_nodes)
        operand = graph.feature_rows(field.nodes) if features is None else features(field.nodes)
        parts = self._own_parts(graph, operand)
        summaries = {name: values[: len(rows)] for name, values in parts.items()}
        if self.direction is None:
            return summaries
        own, terms = _joined(list(parts.values())), filter(sparse.issparse, field.terms)
        for relation in graph.relations:
            neighbors = []
            for _, term in zip(relation.oriented(self.direction), terms, strict=False):
                # Each further hop counts as much as all those before it.
                steps = [SparseOperator(field.block(term, hop), own) for hop in range(self.n_hops)]
                neighbors.append(steps[0] @ propagate(reversed(steps[1:]), own, teleport=0.5))
            name = "neighbors" if len(graph.relations) == 1 else f"neighbors, {relation.name}"
            summaries[name] = _joined(neighbors)
        if not self.has_degrees:
            return summaries
        degrees = []
        oriented = (each for one in graph.relations for each in one.oriented(self.direction))
        for mean, relation in zip(means, oriented, strict=True):
            if mean is None or relation.is_key:  # The sizes of keys are among the features.
                continue
            logs = np.log1p(np.diff(mean.indptr), dtype=np.float32)
            degrees += [logs[rows], mean[rows] @ logs]
        return summaries | {"degrees": graph.to_tensor(np.column_stack(degrees))}

    def _own_parts(self, graph: PreparedGraph, operand: Operand) -> dict[str, Tensor]:
        if self.reduction is None:
            return {"own": operand.to_dense()}
        reduced = self.reduction.project([operand], graph.device, graph.dtype)
        if self.kept is None:
            return {"own": reduced}
        selection = np.zeros((graph.features.shape[1], len(self.kept)), dtype=np.float32)
        selection[self.kept, np.arange(len(self.kept))] = 1
        return {"own": operand @ graph.to_tensor(selection), "items": reduced}


def _joined(parts: list[Tensor]) -> Tensor:
    """Side by side. One part alone is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, 1)
