"""Short, well-scaled vectors for each node, from its features and its surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from sklearn_gsm.ops import Operand, to_operand, to_tensor
from sklearn_gsm.utils import Features, Matrix, cached, draw_rows, map_rows, saved

RANK = 128
_SAMPLE_SIZE, _SAMPLE_ENTRIES = 10_000, 2**23
_LENGTH = 2.0


@saved("projection", "matrices offset")
@dataclass
class Projection:
    """A fitted affine map of blocks of columns, after which rows are drawn towards one length."""

    matrices: list[np.ndarray]
    offset: np.ndarray

    @classmethod
    @cached
    def reducing(cls, features: Features, columns: np.ndarray | None = None) -> Self:
        """At most ``RANK`` leading singular directions, of all columns or of these."""
        width = features.shape[1]
        sample = features[sample_rows(features.shape[0], 1 if sparse.issparse(features) else width)]
        if columns is None and width <= RANK:
            return cls._centred([sample], [np.eye(width)])
        part = sample if columns is None else sample[:, columns]
        directions = randomized_svd(part, RANK, n_iter=3, random_state=0)[2]
        matrix = np.zeros((width, len(directions)), directions.dtype)
        matrix[slice(None) if columns is None else columns] = directions.T
        return cls._centred([sample], [matrix])

    @classmethod
    def mixing(cls, blocks: Sequence[np.ndarray], weights: Sequence[float], n_trusted: int) -> Self:
        """The principal components of the weighted blocks; those past ``n_trusted`` fade out.

        Few labels cannot tell which weak components matter, and a network would fit their noise.
        """
        samples = [block.astype(np.float64) for block in blocks]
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

    def project(
        self, blocks: Sequence[Operand], device: torch.device, dtype: torch.dtype
    ) -> Tensor:
        """The map itself, differentiable in the blocks."""
        mapped = -to_tensor(self.offset, device, dtype)
        for block, matrix in zip(blocks, self.matrices, strict=False):
            mapped = (block @ to_tensor(matrix, device, dtype)).add_(mapped)
        # Unlike a division by the length, this keeps every difference between rows. Explanations
        # take the factor as given: it would otherwise cancel what the columns contribute.
        lengths = torch.linalg.vector_norm(mapped.detach(), dim=1, keepdim=True)
        return mapped.mul_(_LENGTH * (1 + lengths.square()).rsqrt())

    def transform(
        self,
        blocks: Sequence[Features],
        device: torch.device,
        dtype: torch.dtype,
        rows: np.ndarray | None = None,
    ) -> np.ndarray:
        """``project`` for large tables. Blocks beyond the fitted ones are ignored."""
        blocks = blocks[: len(self.matrices)]

        def project_some(some: np.ndarray) -> np.ndarray:
            operands = [to_operand(block[some], device, dtype) for block in blocks]
            return self.project(operands, device, dtype).cpu().numpy()

        width = RANK if sparse.issparse(blocks[0]) else blocks[0].shape[1]
        rows = np.arange(blocks[0].shape[0]) if rows is None else rows
        return map_rows(project_some, rows, width)


def sample_rows(n_rows: int, width: int = RANK) -> np.ndarray:
    """The same for every fit, so that fits can share what is made of it."""
    return draw_rows(n_rows, int(np.clip(_SAMPLE_ENTRIES // width, 2000, _SAMPLE_SIZE)))


def _spread(points: np.ndarray) -> float:
    """The typical distance from the mean, or 1 if the points differ by rounding only."""
    spread = float(np.sqrt(points.var(axis=0).sum()))
    return spread if spread > 1e-6 * np.abs(points).max() else 1.0
