"""The memory path that is written as well as read: ``S (S^T P / column sums of S)``."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.training._labels import Fold

_SHARPNESS = 10.0


@dataclass
class Votes:
    """Frozen cells: a node matches ``keys``, and mixes in a ``share`` of the ``tallies`` it reads."""

    keys: np.ndarray
    tallies: np.ndarray
    share: float

    def read(self, vectors: np.ndarray) -> np.ndarray:
        return _match(vectors, self.keys) @ self.tallies


class Ballot:
    """Cells that are open for votes. Each stands for its medoid and that node's k most similar."""

    def __init__(self, vectors: np.ndarray, centers: np.ndarray, k: int) -> None:
        neighbors = cosine_neighbors(vectors, k, centers)
        self.keys = normalize(vectors[centers] + vectors[neighbors].sum(axis=1))
        self.matches = _match(vectors, self.keys)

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


def _match(vectors: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """S: how each node divides itself among the cells."""
    return softmax(normalize(vectors) @ (_SHARPNESS * keys.T), axis=1)
