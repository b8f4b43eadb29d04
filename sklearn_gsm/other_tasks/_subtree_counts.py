"""A linear model of Weisfeiler-Lehman subtree counts (Shervashidze et al. 2011)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from torch import Tensor

from sklearn_gsm.ops import to_tensor
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold, Labels, SquaredErrorScorer, Target, join_labels
from sklearn_gsm.utils import row_hashes, saved

_DEPTH = 3
_PENALTIES = (0.03, 0.2, 1.0)


@saved("subtree model", "patterns slopes intercept temperature")
@dataclass
class SubtreeModel:
    """Ridge regression on the square roots of a graph's counts, scaled to length 1.

    ``patterns`` has the sorted hashes of the subtrees that occur in at least two fitted graphs.
    """

    patterns: np.ndarray
    slopes: np.ndarray
    intercept: np.ndarray
    temperature: float

    @classmethod
    def fit(
        cls, graph: PreparedGraph, offsets: np.ndarray, labels: Labels, folds: list[Fold]
    ) -> tuple[Self, Tensor]:
        """The model of all labels, and the calibrated predictions for the folds' held-out ones."""
        patterns, columns = np.unique(hashes := _subtrees(graph), return_inverse=True)
        counts = _count(columns.reshape(hashes.shape), offsets, len(patterns))
        shared = np.flatnonzero(np.bincount(counts.indices) > 1)
        X, target = _scaled(counts[:, shared]), labels.target

        def solve(some: Labels, penalty: float) -> tuple[np.ndarray, np.ndarray]:
            ridge = Ridge(penalty).fit(X[some.rows], some.matrix, some.shares * len(some))
            return ridge.coef_.T, ridge.intercept_

        def held_out_scores(penalty: float) -> Tensor:
            lines = ((fold.held_out.rows, *solve(fold.train, penalty)) for fold in folds)
            fitted = np.vstack([X[rows] @ slopes + intercept for rows, slopes, intercept in lines])
            return target.least_squares_scores(to_tensor(fitted))

        held_out = join_labels(fold.held_out for fold in folds)
        scores, scorer = (
            {each: held_out_scores(each) for each in _PENALTIES},
            SquaredErrorScorer(held_out),
        )
        penalty = min(scores, key=lambda each: float(scorer.mean_error(scores[each])))
        temperature = target.fit_temperature(scores[penalty], held_out)
        model = cls(patterns[shared], *solve(labels, penalty), temperature)
        return model, target.temper(scores[penalty], temperature)

    def predict(self, graph: PreparedGraph, offsets: np.ndarray, target: Target) -> Tensor:
        """The calibrated predictions for the graphs that start at ``offsets``."""
        columns = pd.Index(self.patterns).get_indexer((hashes := _subtrees(graph)).ravel())
        X = _scaled(_count(columns.reshape(hashes.shape), offsets, len(self.patterns)))
        fitted = torch.from_numpy(X @ self.slopes + self.intercept)
        return target.temper(target.least_squares_scores(fitted), self.temperature)


def _subtrees(graph: PreparedGraph) -> np.ndarray:
    """For each depth and node, hashes of its subtree with the features, and of its shape alone.

    The shape still repeats where the features are measurements, which never do.
    """
    edges, hashes = graph.edges.adjacency, []
    for colors in (
        row_hashes(graph.features),
        np.diff(edges.indptr).astype(np.uint64) + np.uint64(1),
    ):
        for _ in range(_DEPTH + 1):
            hashes.append(colors := pd.util.hash_array(colors))
            sums = np.pad(pd.util.hash_array(~colors)[edges.indices].cumsum(), (1, 0))
            colors = colors + np.diff(sums[edges.indptr])
    return np.stack(hashes)


def _count(columns: np.ndarray, offsets: np.ndarray, width: int) -> sparse.csr_array:
    """How often each pattern occurs in each graph. A column of -1 is no pattern."""
    graphs = np.broadcast_to(np.arange(len(offsets) - 1).repeat(np.diff(offsets)), columns.shape)
    places = [each[columns >= 0].astype(np.int32) for each in (graphs, columns)]
    return sparse.csr_array((np.ones(len(places[0])), places), shape=(len(offsets) - 1, width))


def _scaled(counts: sparse.csr_array) -> sparse.csr_array:
    """With a last column for the size, which the scaling to length 1 would hide."""
    sizes = np.sqrt(counts.sum(axis=1))[:, None]
    return sparse.hstack([counts.sqrt() / sizes.clip(1), np.log1p(sizes)], format="csr")
