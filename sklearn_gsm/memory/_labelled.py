"""The memory of labelled ego-graphs, and how a node reads it.

A prediction is ``prior + sum_j K(i, j) a_j`` over the labelled nodes j. Each view's part of that
sum is multiplied out in advance as far as it goes, so reading costs the same for any number of
labels.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.graph import Relation, mean_operator
from sklearn_gsm.memory._cell_encoder import NEAREST, CellEncoder
from sklearn_gsm.memory._views import member_rows, member_weights, walk_step
from sklearn_gsm.preprocessing import EgoSummary, PreparedGraph, ReadRows
from sklearn_gsm.utils import row_blocks, saved, shared_rows

COLUMNS = "columns"


@saved(
    "labelled memory",
    "summary encoder view_weights noise prior slopes member_sums member_duals walk_sums",
)
@dataclass
class LabelledMemory:
    """The solution of the kernel ridge regression that ``MemoryWriter`` sets up.

    Attributes
    ----------
    view_weights : dict
        The share of each view in the kernel.
    noise : float
        The variance of a label around the regression, on the scale of the kernel.
    prior : ndarray of shape (n_outputs,)
        The mean label.
    slopes : dict of ndarray
        For each view that needs no node ids, what its features are multiplied by.
    member_sums, member_duals : dict of ndarray of shape (n_fitted_nodes, n_outputs)
        By the number of a relation and direction, what each fitted node adds to the ego-graphs that
        it is a member of, and what it hands to a new member of its own.
    walk_sums : ndarray of shape (n_fitted_nodes, n_outputs) or None
        What arrives at each fitted node from the labels, one step before the end of the walks.
    """

    summary: EgoSummary
    encoder: CellEncoder
    view_weights: dict[str, float]
    noise: float
    prior: np.ndarray
    slopes: dict[str, np.ndarray]
    member_sums: dict[int, np.ndarray]
    member_duals: dict[int, np.ndarray]
    walk_sums: np.ndarray | None

    def read_features(
        self, summaries: dict[str, Tensor], columns: Any, graph: PreparedGraph
    ) -> Tensor:
        """The part of some rows' predictions that needs no node ids, with the prior."""
        slopes = {name: graph.to_tensor(values) for name, values in self.slopes.items()}
        prior, parts = graph.to_tensor(self.prior), []
        for block in row_blocks(len(summaries["own"]), len(self.encoder.centers) // 2):
            some = {name: values[block] for name, values in summaries.items()}
            products = (
                features @ slopes[name] for name, features in self.encoder.transform(some, slopes)
            )
            parts.append(sum(products, prior.expand(block.stop - block.start, -1)))
        return torch.cat(parts) + (columns @ slopes[COLUMNS] if COLUMNS in slopes else 0)

    def read_structure(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The part that comes over the edges from fitted nodes, which the graph must recognise."""
        total = np.zeros((len(rows), len(self.prior)), dtype=np.float32)
        for number, sums in self.member_sums.items():
            relation, new = (
                oriented(graph, self.summary)[number],
                np.flatnonzero(graph.fitted_nodes < 0),
            )
            sums = graph.from_fitted(sums)
            if len(new):  # A new node is a member of the ego-graphs that point to it.
                handed = relation.reverse[new] @ graph.from_fitted(self.member_duals[number])
                sums[new] = member_weights(relation)[new, None] * handed
            total += member_rows(relation, rows)[0] @ sums
        if self.walk_sums is not None:
            edges, sums = graph.followed.both_ways, graph.from_fitted(self.walk_sums)
            if len(new := np.flatnonzero(graph.fitted_nodes < 0)):
                sums[new] = mean_operator(edges[new]) @ sums
            total += walk_step(graph.followed, rows) @ sums
        return total

    def cell_weights(self, summaries: dict[str, Tensor]) -> Tensor:
        """How each row divides itself among its nearest cells."""
        return functional.normalize(
            dict(self.encoder.transform(summaries, [NEAREST]))[NEAREST] + 1e-9, p=1
        )


def summarize(
    summary: EgoSummary,
    graph: PreparedGraph,
    rows: np.ndarray,
    diffused: Tensor | None = None,
    features: ReadRows | None = None,
) -> dict[str, Tensor]:
    """The ``EgoSummary`` of the rows and, as their wider "surroundings", a descriptor."""
    summaries = summary.transform(graph, rows, features)
    diffused = (
        graph.to_tensor(shared_rows(graph.descriptors["diffused"], rows))
        if diffused is None
        else diffused
    )
    return summaries | {"surroundings": diffused}


def oriented(graph: PreparedGraph, summary: EgoSummary) -> list[Relation]:
    """Each relation in each direction that the summary follows."""
    direction = summary.direction
    return (
        []
        if direction is None
        else [r for each in graph.relations for r in each.oriented(direction)]
    )
