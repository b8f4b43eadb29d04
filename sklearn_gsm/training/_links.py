"""Score pairs of nodes by their vectors, the neighbours they share and their degrees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from sklearn_gsm.graph._adjacency import undirected
from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.graph._pairs import shared_neighbors
from sklearn_gsm.nn._sparse import to_tensor

_BLOCK_ENTRIES = 2**23


@dataclass
class Signals:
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
            return np.einsum("ij,ij->i", self.vectors[some[:, 0]], self.vectors[some[:, 1]])

        similar = map_rows(cosines, pairs, self.vectors.shape[1])
        shared = np.sqrt(shared_neighbors(self.edges, pairs, self.rarity))
        return np.column_stack([similar, shared, self.popularity[pairs].sum(axis=1)])


@dataclass
class LinkModel:
    """Log-odds of an edge, linear in the signals, where edges and other pairs are equally many."""

    signals: Signals
    weights: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, whole: Signals, partial: Signals, pairs: np.ndarray, y: np.ndarray) -> Self:
        """``partial`` knows nothing of the edges among ``pairs``."""
        regression = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        regression.fit(partial.for_pairs(pairs), y)
        return cls(whole, regression.coef_[0], float(regression.intercept_[0]))

    def score(self, pairs: np.ndarray) -> np.ndarray:
        return self.signals.for_pairs(pairs) @ self.weights + self.intercept

    def best_partners(self, rows: np.ndarray, k: int) -> Iterator[np.ndarray]:
        """Blocks of pairs: each row with its k best nodes that no edge joins to it yet."""
        signals, (by_cosine, by_shared, by_degree) = self.signals, self.weights.tolist()
        base, n_nodes = torch.tensor(by_degree * signals.popularity), len(signals.vectors)
        vectors, step = to_tensor(signals.vectors, base), _BLOCK_ENTRIES // n_nodes + 1
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            scores = torch.addmm(base, vectors[block], vectors.T, alpha=by_cosine)
            values, around = scores.numpy(), signals.edges[block]
            shared = (sparse.csr_array(around * signals.rarity) @ signals.edges).tocoo()
            values[shared.row, shared.col] += by_shared * np.sqrt(shared.data)
            values[around.nonzero()] = values[np.arange(len(block)), block] = -np.inf
            best, partners = (part.numpy() for part in scores.topk(min(k, n_nodes)))
            yield np.column_stack([block.repeat(best.shape[1]), partners.ravel()])[
                best.ravel() > -np.inf
            ]
