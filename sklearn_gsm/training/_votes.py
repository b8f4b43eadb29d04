"""The memory path that is written as well as read: ``S (S^T P / column sums of S)``."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Fold
from sklearn_gsm.training._prepared import PreparedGraph

MAX_VOTERS = 50_000
_SHARPNESS = 10.0
# Nodes match cells in two ways, by their own features and by their surroundings; each counts half.
VIEWS = ("own", "diffused")


@dataclass
class Votes:
    """Frozen cells. A node matches ``keys``, and mixes in a ``share`` of their ``tallies``."""

    keys: list[np.ndarray]
    tallies: np.ndarray
    share: float

    def read(self, views: Sequence[Tensor]) -> Tensor:
        return match_cells(views, self.keys) @ to_tensor(self.tallies, views[0])


class Ballot:
    """Cells that are open for votes. Each stands for its medoid and that node's k most similar."""

    def __init__(
        self, graph: PreparedGraph, voters: np.ndarray, centers: np.ndarray, k: int
    ) -> None:
        self.voters, self.keys = voters, []
        for view in VIEWS:
            vectors = graph.inputs[view]
            similar = cosine_neighbors(vectors, k, centers, exact=True, like=graph.like)
            self.keys.append(normalize(vectors[centers] + vectors[similar].sum(axis=1)))
        self.matches = match_cells(views_of(graph, voters), self.keys).cpu().numpy()

    def tally(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        """Each cell's mean vote, for each fold apart, so that no held-out label votes.

        A voter with a training label votes for that, and any other as predicted.
        """
        votes = probabilities.astype(self.matches.dtype)
        for number, fold in enumerate(folds):
            known, shares = fold.train[np.isin(fold.train.rows, self.voters)].by_node()
            votes[number, np.searchsorted(self.voters, known)] = shares
        return self.matches.T @ votes / self.matches.sum(axis=0)[:, None]

    def read_back(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        return self.matches @ self.tally(probabilities, folds)


def views_of(graph: PreparedGraph, rows: np.ndarray) -> list[Tensor]:
    return [functional.normalize(to_tensor(graph.inputs[view][rows], graph.like)) for view in VIEWS]


def match_cells(views: Sequence[Tensor], keys: list[np.ndarray]) -> Tensor:
    """S: how each node divides itself among the cells, one view after the other."""
    pairs = zip(views, keys, strict=True)
    parts = [(view @ to_tensor(_SHARPNESS * key.T, view)).softmax(1) for view, key in pairs]
    return torch.cat(parts, 1).div_(len(VIEWS))


def by_cell(values: np.ndarray) -> np.ndarray:
    """The sum over the views, which follow each other along the last axis."""
    return np.sum(np.split(values, len(VIEWS), axis=-1), axis=0)
