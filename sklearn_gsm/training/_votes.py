"""The memory path that is written as well as read: ``S (S^T P / column sums of S)``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.training._labels import Fold

_SHARPNESS = 10.0
# Nodes match cells in two ways, by their own features and by their surroundings; each counts half.
_VIEWS = ("own", "diffused")


@dataclass
class Votes:
    """Frozen cells. A node matches ``keys``, and mixes in a ``share`` of their ``tallies``."""

    keys: list[np.ndarray]
    tallies: np.ndarray
    share: float

    def read(self, inputs: dict[str, Any], rows: np.ndarray) -> np.ndarray:
        return _match([inputs[view][rows] for view in _VIEWS], self.keys) @ self.tallies

    def by_cell(self) -> np.ndarray:
        return np.mean(np.split(self.tallies, len(_VIEWS)), axis=0)


class Ballot:
    """Cells that are open for votes. Each stands for its medoid and that node's k most similar."""

    def __init__(self, inputs: dict[str, Any], centers: np.ndarray, k: int) -> None:
        views = [inputs[view] for view in _VIEWS]
        self.keys = [
            normalize(vectors[centers] + vectors[cosine_neighbors(vectors, k, centers)].sum(axis=1))
            for vectors in views
        ]
        self.matches = _match(views, self.keys)

    def tally(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        """Each cell's mean vote, for each fold apart, so that no held-out label votes.

        A node with a training label votes for that, and any other as predicted.
        """
        votes = probabilities.astype(self.matches.dtype)
        for number, fold in enumerate(folds):
            votes[number, fold.train.rows] = fold.train.one_hot
        return self.matches.T @ votes / self.matches.sum(axis=0)[:, None]

    def read_back(self, probabilities: np.ndarray, folds: list[Fold]) -> np.ndarray:
        return self.matches @ self.tally(probabilities, folds)


def _match(views: list[np.ndarray], keys: list[np.ndarray]) -> np.ndarray:
    """S: how each node divides itself among the cells, one view after the other."""
    cosines = (normalize(vectors) @ key.T for vectors, key in zip(views, keys, strict=True))
    return np.hstack([softmax(_SHARPNESS * cosine, axis=1) / len(views) for cosine in cosines])
