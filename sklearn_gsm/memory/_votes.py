"""The memory path that is written as well as read: ``S (S^T P / column sums of S)``.

P holds the nodes' predictions, and S how each node divides itself among the cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.ops import cosine_neighbors, to_tensor
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold
from sklearn_gsm.utils import saved

_SHARPNESS = 10.0
# Nodes match cells by their own features and by their surroundings. Each descriptor counts half.
VIEWS = ("own", "diffused")


@saved("votes", "keys tallies share")
@dataclass
class Votes:
    """Frozen cells. A node matches ``keys``, and takes a ``share`` of their mean ``tallies``."""

    keys: list[np.ndarray]
    tallies: np.ndarray
    share: float

    def read(self, views: Sequence[Tensor]) -> Tensor:
        """The votes for the nodes with these views, of shape (n_nodes, n_outputs)."""
        matches = match_cells(views, self.keys)
        return matches @ to_tensor(self.tallies, matches.device, matches.dtype)


class VoteTable:
    """Cells that are open for votes. Each key is the mean of a medoid and its k most similar."""

    def __init__(
        self, graph: PreparedGraph, voters: np.ndarray, centers: np.ndarray, k: int
    ) -> None:
        self.voters, self.keys = voters, []
        for view in VIEWS:
            vectors = graph.descriptors[view]
            similar = cosine_neighbors(vectors, k, centers, exact=True, device=graph.device)
            self.keys.append(normalize(vectors[centers] + vectors[similar].sum(axis=1)))
        self.matches = match_cells(views_of(graph, voters), self.keys).cpu()

    def tally(self, predictions: Tensor, folds: list[Fold]) -> Tensor:
        """Each cell's mean vote, for each fold apart, so that no held-out label votes.

        A voter with a training label votes for that, and any other as predicted. ``predictions``
        has the shape (n_folds, n_voters, n_outputs).
        """
        votes = predictions.clone()
        for number, fold in enumerate(folds):
            known, truth = fold.train[np.isin(fold.train.rows, self.voters)].by_node()
            votes[number, np.searchsorted(self.voters, known)] = to_tensor(truth)
        return self.matches.T @ votes / self.matches.sum(0)[:, None]


def views_of(graph: PreparedGraph, rows: np.ndarray) -> list[Tensor]:
    """The descriptors by which the rows match cells, scaled to length 1."""
    return [functional.normalize(graph.to_tensor(graph.descriptors[view][rows])) for view in VIEWS]


def match_cells(views: Sequence[Tensor], keys: list[np.ndarray]) -> Tensor:
    """S, a softmax of cosines. It has a column for each cell in one view after the other."""
    parts = [
        (view @ to_tensor(_SHARPNESS * key.T, view.device, view.dtype)).softmax(1)
        for view, key in zip(views, keys, strict=True)
    ]
    return torch.cat(parts, 1).div_(len(VIEWS))


def by_cell(values: Tensor) -> Tensor:
    """The sum over the views, which follow each other along the last axis."""
    return values.unflatten(-1, (len(VIEWS), -1)).sum(-2)
