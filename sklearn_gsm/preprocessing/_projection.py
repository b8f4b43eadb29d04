"""Short, well-scaled vectors for each node, from its features and its surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix
from sklearn_gsm.nn._sparse import to_operand, to_tensor

RANK = 128
_SAMPLE_SIZE = 10_000
_LENGTH = 2.0


@dataclass
class Projection:
    """A fitted affine map of blocks of columns, after which rows are drawn towards one length."""

    matrices: list[np.ndarray]
    offset: np.ndarray

    @classmethod
    def reducing(cls, features: Matrix, rng: np.random.Generator) -> Self:
        """At most ``RANK`` leading singular directions."""
        sample = features[_sample_rows(features.shape[0], rng)]
        if sample.shape[1] <= RANK:
            return cls._centred([sample], [np.eye(sample.shape[1])])
        seed = int(rng.integers(2**31))
        directions = randomized_svd(sample, RANK, n_iter=3, random_state=seed)[2]
        return cls._centred([sample], [directions.T])

    @classmethod
    def mixing(
        cls,
        blocks: Sequence[Tensor],
        weights: Sequence[float],
        n_trusted: int,
        rng: np.random.Generator,
    ) -> Self:
        """The principal components of the weighted blocks; those past ``n_trusted`` fade out.

        Few labels cannot tell which weak components matter, and a network would fit their noise.
        """
        rows = _sample_rows(len(blocks[0]), rng)
        samples = [block[rows].cpu().double().numpy() for block in blocks]
        factors = [w / _spread(sample) for w, sample in zip(weights, samples, strict=True)]
        joined = np.hstack(
            [(s - s.mean(axis=0)) * f for s, f in zip(samples, factors, strict=True)]
        )
        variances, components = np.linalg.eigh(joined.T @ joined)
        variances, components = variances[::-1][:RANK].clip(1e-9), components[:, ::-1][:, :RANK]
        if n_trusted < len(variances):
            components = components * variances / (variances + variances[n_trusted])
        parts = np.split(components, len(blocks))
        return cls._centred(samples, [part * f for part, f in zip(parts, factors, strict=True)])

    @classmethod
    def _centred(cls, samples: Sequence[Matrix], matrices: Sequence[np.ndarray]) -> Self:
        mapped = np.sum([s @ m for s, m in zip(samples, matrices, strict=True)], axis=0)
        factor = 2 / _spread(mapped)
        scaled = [(matrix * factor).astype(np.float32) for matrix in matrices]
        return cls(scaled, (mapped.mean(axis=0) * factor).astype(np.float32))

    def transform(self, blocks: Sequence[Matrix | Tensor], like: Tensor) -> Tensor:
        mapped = -to_tensor(self.offset, like)
        for block, matrix in zip(blocks, self.matrices, strict=True):
            operand = block if isinstance(block, Tensor) else to_operand(block, like)
            mapped = (operand @ to_tensor(matrix, like)).add_(mapped)
        # Unlike a division by the length, this keeps every difference between rows.
        lengths = torch.linalg.vector_norm(mapped, dim=1, keepdim=True)
        return mapped.mul_(_LENGTH * (1 + lengths.square()).rsqrt())


def _sample_rows(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(n_rows, min(n_rows, _SAMPLE_SIZE), replace=False))


def _spread(points: np.ndarray) -> float:
    """The typical distance from the mean, or 1 if the points differ by rounding only."""
    spread = float(np.sqrt(points.var(axis=0).sum()))
    return spread if spread > 1e-6 * np.abs(points).max() else 1.0
