"""Labelled nodes, and their division into folds."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

N_FOLDS = 5
_ENOUGH_HELD_OUT = 1000
MAX_HELD_OUT = 5000


@dataclass(frozen=True)
class Labels:
    """Nodes, each with a class number and a positive weight. A table's nodes can repeat."""

    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    n_classes: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: np.ndarray | slice) -> "Labels":
        return Labels(self.rows[key], self.classes[key], self.weights[key], self.n_classes)

    @property
    def one_hot(self) -> np.ndarray:
        return (self.classes[:, None] == np.arange(self.n_classes)).astype(np.float32)

    @property
    def shares(self) -> np.ndarray:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    @property
    def effective_size(self) -> float:
        """How many equally weighted labels would say as much."""
        return float(1 / np.square(self.shares).sum()) if len(self) else 0.0

    def moved_to(self, nodes: np.ndarray) -> "Labels":
        """The same labels, with each row r replaced by ``nodes[r]``."""
        return Labels(nodes[self.rows], self.classes, self.weights, self.n_classes)

    def by_node(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct nodes, and the share of each class among the labels of each."""
        nodes, places = np.unique(self.rows, return_inverse=True)
        totals = np.zeros((len(nodes), self.n_classes))
        np.add.at(totals, (places, self.classes), self.weights)
        return nodes, totals / totals.sum(axis=1, keepdims=True)

    def sample(self, size: int, rng: np.random.Generator) -> "Labels":
        """About ``size`` labels, favouring heavy ones and reweighted to stand for all."""
        if len(self) <= size:
            return self
        chances = np.minimum(self.shares * size, 1)
        reweighted = Labels(self.rows, self.classes, self.weights / chances, self.n_classes)
        return reweighted[rng.random(len(self)) < chances]


def join(parts: list[Labels]) -> Labels:
    columns = zip(*((part.rows, part.classes, part.weights) for part in parts), strict=True)
    rows, classes, weights = map(np.concatenate, columns)
    return Labels(rows, classes, weights, parts[0].n_classes)


class Fold(NamedTuple):
    train: Labels
    held_out: Labels


@dataclass
class Panel:
    """The nodes that candidates are compared on: all of a small graph, some of a large one."""

    rows: np.ndarray
    folds: list[Fold]

    @classmethod
    def of(cls, folds: list[Fold], n_nodes: int, n_others: int, rng: np.random.Generator) -> Self:
        others = np.arange(n_nodes)
        if n_others < n_nodes:
            others = rng.choice(n_nodes, n_others, replace=False)
        judged = [fold.held_out if len(fold.held_out) else fold.train for fold in folds]
        return cls(np.unique(np.concatenate([others, *(part.rows for part in judged)])), folds)

    def held_out(self, by_fold: Any) -> tuple[np.ndarray, Labels]:
        """From the first folds' predictions, those for their held-out labels; and the labels."""
        labels = [fold.held_out for fold in self.folds[: len(by_fold)]]
        seats = (np.searchsorted(self.rows, part.rows) for part in labels)
        parts = [predicted[places] for predicted, places in zip(by_fold, seats, strict=True)]
        return np.concatenate(parts), join(labels)


def make_folds(labels: Labels, rng: np.random.Generator) -> list[Fold]:
    """Stratified folds in each of which every class trains.

    It stops once enough labels are held out to choose by, but not before the second fold, so that
    every label trains somewhere. If no label can be spared, the only fold holds out nothing.
    """
    order = np.lexsort((rng.random(len(labels)), labels.classes))
    order = order[np.bincount(labels.classes)[labels.classes[order]] > 1]
    part = np.full(len(labels), -1)
    part[order] = np.arange(len(order)) % N_FOLDS
    folds: list[Fold] = []
    for number in range(max(1, min(N_FOLDS, len(order)))):
        folds.append(Fold(labels[part != number], labels[part == number].sample(MAX_HELD_OUT, rng)))
        if number and sum(fold.held_out.effective_size for fold in folds) >= _ENOUGH_HELD_OUT:
            break
    return folds
