"""Divide the labels into folds, and keep track of which predictions were held out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.targets import Fold, Labels, join_labels
from sklearn_gsm.utils import thresholds


def make_folds(labels: Labels, rng: np.random.Generator) -> list[Fold]:
    """Stratified folds. The only label of a stratum, such as a class, is never held out.

    It stops once enough labels are held out to choose by, but not before the second fold, so that
    every label trains somewhere. If no label can be spared, the only fold holds out nothing.
    """
    originals, copies = _find_copies(labels)
    strata = labels.target.strata(labels.codes[originals])
    order = np.lexsort((rng.random(len(strata)), strata))
    has_others = np.bincount(strata)[strata] > 1
    order = order[has_others[order]]
    part = np.full(len(strata), -1)
    part[order] = np.arange(len(order)) % thresholds.N_FOLDS
    part = part[copies]
    folds: list[Fold] = []
    for number in range(max(1, min(thresholds.N_FOLDS, len(order)))):
        held_out = labels[part == number].sample(thresholds.MAX_HELD_OUT, rng)
        folds.append(Fold(labels[part != number], held_out))
        n_held_out = sum(fold.held_out.effective_size for fold in folds)
        if number and n_held_out >= thresholds.ENOUGH_HELD_OUT:
            break
    return folds


def _find_copies(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The labels that are no copies, and for every label the number of its original among those.

    Equal rows of a table are one node. If their labels nearly always agree too, they come from a
    join or from oversampling, and must share a fold. If not, each is an observation of its own.
    """
    _, first, places = np.unique(labels.rows, return_index=True, return_inverse=True)
    differs = (labels.codes != labels.codes[first[places]]).reshape(len(labels), -1).any(axis=1)
    n_repeats = len(labels) - len(first)
    if (
        n_repeats
        and len(first) >= thresholds.MIN_DISTINCT_ROWS
        and differs.sum() <= 0.1 * n_repeats
    ):
        return first, places
    return np.arange(len(labels)), np.arange(len(labels))


@dataclass
class EvaluationRows:
    """The nodes that every candidate predicts in each fold: held-out ones, and voters."""

    rows: np.ndarray
    folds: list[Fold]

    @classmethod
    def draw(cls, folds: list[Fold], n_nodes: int, n_voters: int, rng: np.random.Generator) -> Self:
        """All nodes of a small graph vote, and ``n_voters`` of a large one."""
        voters = np.arange(n_nodes)
        if n_voters < n_nodes:
            voters = rng.choice(n_nodes, n_voters, replace=False)
        scored = [fold.held_out if len(fold.held_out) else fold.train for fold in folds]
        return cls(np.unique(np.concatenate([voters, *(part.rows for part in scored)])), folds)

    def held_out(self, predictions: Tensor) -> tuple[Tensor, Labels]:
        """The predictions for the held-out labels, and those labels.

        ``predictions`` has the shape (n_folds, n_rows, n_outputs), for all folds or the first few.
        """
        labels = [fold.held_out for fold in self.folds[: len(predictions)]]
        places = (np.searchsorted(self.rows, part.rows) for part in labels)
        parts = [by_row[some] for by_row, some in zip(predictions, places, strict=True)]
        return torch.cat(parts), join_labels(labels)
