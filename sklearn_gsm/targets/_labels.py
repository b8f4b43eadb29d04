"""Labelled nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sklearn_gsm.targets._base import Target


@dataclass(frozen=True)
class Labels:
    """Nodes, each with its label's code and a positive weight. A table's nodes can repeat."""

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    target: Target

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: np.ndarray | slice) -> Labels:
        return Labels(self.rows[key], self.codes[key], self.weights[key], self.target)

    @property
    def matrix(self) -> np.ndarray:
        """The ideal predictions, of shape (n_labels, n_outputs); one-hot rows for classes."""
        return self.target.to_matrix(self.codes)

    @property
    def shares(self) -> np.ndarray:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    @property
    def effective_size(self) -> float:
        """How many equally weighted labels would say as much."""
        return float(1 / np.square(self.shares).sum()) if len(self) else 0.0

    def moved_to(self, nodes: np.ndarray) -> Labels:
        """The same labels, with each row r replaced by ``nodes[r]``."""
        return replace(self, rows=nodes[self.rows])

    def by_node(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct nodes, and for each the weighted mean of its rows of ``matrix``."""
        nodes, places = np.unique(self.rows, return_inverse=True)
        totals = np.zeros((len(nodes), self.target.n_outputs))
        np.add.at(totals, places, self.matrix * self.weights[:, None])
        return nodes, totals / np.bincount(places, self.weights)[:, None]

    def sample(self, size: int, rng: np.random.Generator) -> Labels:
        """About ``size`` labels, favouring heavy ones and reweighted to stand for all."""
        if len(self) <= size:
            return self
        chances = np.minimum(self.shares * size, 1)
        return replace(self, weights=self.weights / chances)[rng.random(len(self)) < chances]


class Fold(NamedTuple):
    """Labels to train on, and others to stop and choose by. There may be none of the others."""

    train: Labels
    held_out: Labels


def join_labels(parts: Iterable[Labels | None]) -> Labels:
    """All the labels of the parts that are not None, in their order."""
    given = [part for part in parts if part is not None]
    columns = zip(*((part.rows, part.codes, part.weights) for part in given), strict=True)
    rows, codes, weights = map(np.concatenate, columns)
    return Labels(rows, codes, weights, given[0].target)
