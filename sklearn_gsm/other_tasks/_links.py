"""Score pairs of nodes by their vectors, the neighbours they share and their degrees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_gsm.graph import shared_neighbors, undirected
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.other_tasks._link_odds import MissingEdgeOdds, Trial, rank_among
from sklearn_gsm.utils import map_rows, saved

_BLOCK_ENTRIES = 2**23
_TRIAL_SCORES, _MIN_TRIALS, _MAX_TRIALS = 2**23, 200, 1000


@saved("pair features", "vectors edges popularity rarity")
@dataclass
class PairFeatures:
    """What one graph says about its pairs."""

    vectors: np.ndarray
    edges: sparse.csr_array
    popularity: np.ndarray
    rarity: np.ndarray  # A shared neighbour says less, the more neighbours it has.

    @classmethod
    def of(cls, vectors: np.ndarray, adjacency: sparse.csr_array) -> Self:
        edges = undirected(sparse.triu(undirected(adjacency), 1, format="csr")).astype(np.float32)
        degrees = np.diff(edges.indptr).astype(np.float32)
        return cls(vectors, edges, np.log1p(degrees), 1 / np.maximum(degrees, 1))

    def for_pairs(self, pairs: np.ndarray) -> np.ndarray:
        def cosines(some: np.ndarray) -> np.ndarray:
            first, second = self.vectors[some.T]
            return np.einsum("ij,ij->i", first, second)

        similar = map_rows(cosines, pairs, self.vectors.shape[1])
        shared = np.sqrt(shared_neighbors(self.edges, pairs, self.rarity))
        return np.column_stack([similar, shared, self.popularity[pairs].sum(axis=1)])


@saved("link model", "signals weights intercept sides odds")
@dataclass
class LinkModel:
    """Log-odds of an edge, linear in the signals, where edges and other pairs are equally many.

    ``sides`` is as from ``find_sides``. Without ``odds``, the scores themselves stand for those of
    a missing edge.
    """

    signals: PairFeatures
    weights: np.ndarray
    intercept: float
    sides: np.ndarray
    odds: MissingEdgeOdds | None

    @classmethod
    def fit(
        cls,
        whole: PairFeatures,
        partial: PairFeatures,
        pairs: np.ndarray,
        y: np.ndarray,
        sides: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """``partial`` knows nothing of the edges among ``pairs``."""
        regression = LogisticRegression(class_weight="balanced", max_iter=1000)
        # The weights weaken the penalty, whose parameter scikit-learn 1.10 has renamed.
        regression.fit(partial.for_pairs(pairs), y, sample_weight=np.full(len(y), 10))
        weights, intercept = regression.coef_[0], float(regression.intercept_[0])
        # Degrees are lower without the hidden edges. The trial's scores make up for that.
        shift = 2 * float(weights[-1] * (whole.popularity - partial.popularity).mean())
        trial, hidden = (
            cls(partial, weights, intercept + shift, sides, None),
            whole.edges - partial.edges,
        )
        odds = MissingEdgeOdds.fit(trial._trials(hidden, rng), hidden.nnz / whole.edges.nnz)
        return cls(whole, weights, intercept, sides, odds)

    def score(self, pairs: np.ndarray) -> np.ndarray:
        return self.signals.for_pairs(pairs) @ self.weights + self.intercept

    def offers(
        self, rows: np.ndarray, k: int, candidates: np.ndarray | None, missing_share: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of pairs, and the chance that each is a missing edge.

        Each row is paired with its k best candidates that no edge joins to it yet.
        """
        is_offered = self._is_offered()
        partners = np.flatnonzero(is_offered) if candidates is None else np.unique(candidates)
        rows = rows[is_offered[rows]] if candidates is None else rows
        for block, scores in self._partner_scores(rows):
            allowed = scores if len(partners) == scores.shape[1] else scores[:, partners]
            best, places = map(np.asarray, torch.from_numpy(allowed).topk(min(k, len(partners))))
            # A chance must not depend on the other candidates, so ranks are among all partners.
            rivals = best if candidates is None else scores[:, is_offered]
            ranks = np.array(list(map(rank_among, np.sort(rivals), best, strict=True)))
            kept = best > -np.inf
            pairs = np.column_stack([block[kept.nonzero()[0]], partners[places[kept]]])
            log_odds = best[kept].astype(np.float64)
            if self.odds is not None:
                log_degrees = self.signals.popularity[pairs[:, 0]]
                log_odds = self.odds.at(log_odds, ranks[kept], log_degrees, missing_share)
            yield pairs, expit(log_odds)

    def _is_offered(self) -> np.ndarray:
        """In a graph with two sides, a node without edges could belong to either."""
        return (self.sides != 0) | (not self.sides.any())

    def _partner_scores(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of rows, and their scores with all nodes.

        These are minus infinity with the row itself, its neighbours and the nodes of its side.
        """
        signals, (by_cosine, by_shared, by_degree) = self.signals, self.weights.tolist()
        popular, step = by_degree * signals.popularity, _BLOCK_ENTRIES // len(signals.vectors) + 1
        base = torch.from_numpy(popular + self.intercept)
        vectors = to_tensor(signals.vectors, dtype=base.dtype)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            scores = torch.addmm(base, vectors[block], vectors.T, alpha=by_cosine).numpy()
            scores += popular[block, None]
            around = signals.edges[block]
            shared = (sparse.csr_array(around * signals.rarity) @ signals.edges).tocoo()
            scores[shared.row, shared.col] += by_shared * np.sqrt(shared.data)
            scores[around.nonzero()] = scores[np.arange(len(block)), block] = -np.inf
            if self.sides.any():
                scores[self.sides[block, None] * self.sides > 0] = -np.inf
            yield block, scores

    def _trials(self, hidden: sparse.csr_array, rng: np.random.Generator) -> Iterator[Trial]:
        """A sample of the nodes. Half are drawn by their hidden edges, which are rare."""
        n_hidden, degrees = np.diff(hidden.indptr), np.diff(self.signals.edges.indptr)
        is_offered = self._is_offered()
        sizes = (degrees + degrees.mean()) * is_offered
        n_trials = np.clip(_TRIAL_SCORES // len(degrees), _MIN_TRIALS, _MAX_TRIALS)
        chances = np.minimum(n_trials / 2 * (sizes / sizes.sum() + n_hidden / n_hidden.sum()), 1)
        for block, scores in self._partner_scores(np.flatnonzero(rng.random(len(sizes)) < chances)):
            scores[:, ~is_offered & (n_hidden == 0)] = -np.inf
            for row, own in zip(block, scores, strict=True):
                partners = hidden.indices[hidden.indptr[row] : hidden.indptr[row + 1]]
                yield Trial(own, partners, self.signals.popularity[row], 1 / chances[row])
