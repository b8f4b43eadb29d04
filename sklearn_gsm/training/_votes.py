"""The memory path that is written as well as read: ``S (S^T P / column sums of S)``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Fold
from sklearn_gsm.training._prepared import PreparedGraph

MAX_VOTERS = 50_000
_SHARPNESS = 10.0
# Nodes match cells in two ways, by their own features and by their surroundings; each counts half.
_VIEWS = ("own", "diffused")


@dataclass
class Votes:
    """Frozen cells. A node matches ``keys``, and mixes in a ``share`` of their ``tallies``."""

    keys: list[np.ndarray]
    tallies: np.ndarray
    share: float

    def read(self, inputs: dict[str, Any], rows: np.ndarray, like: Tensor) -> np.ndarray:
        tallies = to_tensor(self.tallies, like)

        def read_some(some: np.ndarray) -> np.ndarray:
            return (match_cells(inputs, some, self.keys, like) @ tallies).cpu().numpy()

        return map_rows(read_some, rows, len(self.tallies))

    def by_cell(self) -> np.ndarray:
        return np.mean(np.split(self.tallies, len(_VIEWS)), axis=0)


class Ballot:
    """Cells that are open for votes. Each stands for its medoid and that node's k most similar."""

    def __init__(
        self, graph: PreparedGraph, voters: np.ndarray, centers: np.ndarray, k: int
    ) -> None:
        self.voters, self.keys = voters, []
        for view in _VIEWS:
            vectors = graph.inputs[view]
            similar = cosine_neighbors(vectors, k, centers, exact=True, like=graph.like)
            self.keys.append(normalize(vectors[centers] + vectors[similar].sum(axis=1)))
        self.matches = match_cells(graph.inputs, voters, self.keys, graph.like).cpu().numpy()

    def tally(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        """Each cell's mean vote, for each fold apart, so that no held-out label votes.

        A voter with a training label votes for that, and any other as predicted.
        """
        votes = probabilities.astype(self.matches.dtype)
        for number, fold in enumerate(folds):
            known = fold.train[np.isin(fold.train.rows, self.voters)]
            votes[number, np.searchsorted(self.voters, known.rows)] = known.one_hot
        return self.matches.T @ votes / self.matches.sum(axis=0)[:, None]

    def read_back(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        return self.matches @ self.tally(probabilities, folds)


def match_cells(
    inputs: dict[str, Any], rows: np.ndarray, keys: list[np.ndarray], like: Tensor
) -> Tensor:
    """S: how each node divides itself among the cells, one view after the other."""
    parts = []
    for view, key in zip(_VIEWS, keys, strict=True):
        vectors = functional.normalize(to_tensor(inputs[view][rows], like))
        parts.append((vectors @ to_tensor(_SHARPNESS * key.T, like)).softmax(1))
    return torch.cat(parts, 1).div_(len(_VIEWS))
