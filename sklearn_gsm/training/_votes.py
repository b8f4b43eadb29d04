"""The memory path that is written as well as read."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.preprocessing import normalize

from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.training._labels import Labels

_SHARPNESS = 10.0


@dataclass
class Votes:
    """Frozen cells: a node matches ``keys``, and mixes in a ``share`` of the ``tallies`` it reads."""

    keys: np.ndarray
    tallies: np.ndarray
    share: float


def cell_keys(vectors: np.ndarray, centers: np.ndarray, k: int) -> np.ndarray:
    """A cell stands for its medoid and the k nodes most similar to that."""
    neighbors = cosine_neighbors(vectors, k, centers)
    return normalize(vectors[centers] + vectors[neighbors].sum(axis=1))


def match(vectors: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """S: how each node divides itself among the cells."""
    directions = torch.nn.functional.normalize(torch.from_numpy(vectors))
    return (directions @ torch.tensor(_SHARPNESS * keys.T).to(directions)).softmax(1).numpy()


def tally(matches: np.ndarray, probabilities: np.ndarray, labels: Labels) -> np.ndarray:
    """Each cell's mean vote. A labelled node votes for its label, any other as predicted."""
    votes = probabilities.astype(matches.dtype)
    votes[labels.rows] = labels.one_hot
    return product(matches.T, votes) / matches.sum(axis=0)[:, None]


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # In the midst of training, NumPy's threads would compete with torch's.
    return (torch.from_numpy(left) @ torch.tensor(right.astype(left.dtype))).numpy()
