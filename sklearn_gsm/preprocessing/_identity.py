"""Recognise the fitted features again without keeping them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import xxhash
from scipy import sparse

from sklearn_gsm.utils import Features, cached, map_rows, row_blocks, row_sample, saved

_SKETCH_WIDTH = 32
# Relative to the distance between two rows; PCA's and NMF's two ways to transform stay below both.
_ROW_TOLERANCE, _TYPICAL_TOLERANCE = 0.6, 0.15


@saved("identity", "digest projection sketch")
@dataclass
class Identity:
    """A digest for exact matches, and a random projection of each row for near ones."""

    digest: str
    projection: np.ndarray
    sketch: np.ndarray

    @classmethod
    @cached
    def of(cls, encoded: Features) -> Self:
        width = encoded.shape[1]
        if width <= _SKETCH_WIDTH:
            projection = np.eye(width)
        else:
            projection = np.random.default_rng(0).standard_normal((width, _SKETCH_WIDTH))
        if not sparse.issparse(encoded):
            spreads = row_sample(encoded).std(axis=0, dtype=np.float64)
            projection /= np.where(spreads > 0, spreads, 1)[:, None]
        projection = projection.astype(np.float32)
        return cls(content_digest(encoded), projection, _sketch(encoded, projection))

    def equals(self, encoded: Features) -> bool:
        return content_digest(encoded) == self.digest

    def resembles(self, encoded: Features) -> bool:
        """Whether every row is still nearly the fitted row of that number."""
        if encoded.shape[0] != len(self.sketch):
            return False
        moved = np.linalg.norm(_sketch(encoded, self.projection) - self.sketch, axis=1)
        radii = np.linalg.norm(self.sketch - self.sketch.mean(axis=0), axis=1)
        apart = np.sqrt(2) * np.maximum(radii, np.median(radii)) + 1e-6 * np.abs(self.sketch).max()
        share = moved / np.maximum(apart, 1e-30)
        return bool(share.max() <= _ROW_TOLERANCE and np.median(share) <= _TYPICAL_TOLERANCE)


def _sketch(encoded: Features, projection: np.ndarray) -> np.ndarray:
    return map_rows(lambda rows: (rows @ projection).astype(np.float32), encoded)


def content_digest(encoded: Features) -> str:
    """It is saved with the model, so it may depend on the values only."""
    digest = xxhash.xxh3_128(str(encoded.shape).encode())
    parts: Iterable[np.ndarray]
    if isinstance(encoded, sparse.csr_array):
        parts = [encoded.data, encoded.indices.astype(np.int32), encoded.indptr.astype(np.int32)]
    else:
        parts = (
            encoded[rows].astype(np.float64, copy=False) for rows in row_blocks(*encoded.shape)
        )
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
