"""Recognise the fitted features again without keeping them."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from sklearn_gsm.graph._arrays import Matrix

_SKETCH_WIDTH = 32
# Relative to the distance between two rows; PCA's and NMF's two ways to transform stay below both.
_ROW_TOLERANCE, _TYPICAL_TOLERANCE = 0.6, 0.15


@dataclass
class Identity:
    """A digest for exact matches, and a random projection of each row for near ones."""

    digest: str
    projection: np.ndarray
    sketch: np.ndarray

    @classmethod
    def of(cls, encoded: Matrix, features: Matrix) -> Self:
        width = encoded.shape[1]
        if width <= _SKETCH_WIDTH:
            projection = np.eye(width)
        else:
            projection = np.random.default_rng(0).standard_normal((width, _SKETCH_WIDTH))
        if not sparse.issparse(encoded):
            spreads = encoded.std(axis=0, dtype=np.float64)
            projection /= np.where(spreads > 0, spreads, 1)[:, None]
        projection = projection.astype(np.float32)
        return cls(_digest(features), projection, (encoded @ projection).astype(np.float32))

    def equals(self, features: Matrix) -> bool:
        return _digest(features) == self.digest

    def resembles(self, encoded: Matrix) -> bool:
        """Whether every row is still nearly the fitted row of that number."""
        if encoded.shape[0] != len(self.sketch):
            return False
        moved = np.linalg.norm(encoded @ self.projection - self.sketch, axis=1)
        radii = np.linalg.norm(self.sketch - self.sketch.mean(axis=0), axis=1)
        apart = np.sqrt(2) * np.maximum(radii, np.median(radii)) + 1e-6 * np.abs(self.sketch).max()
        share = moved / np.maximum(apart, 1e-30)
        return bool(share.max() <= _ROW_TOLERANCE and np.median(share) <= _TYPICAL_TOLERANCE)


def _digest(features: Matrix) -> str:
    digest = hashlib.sha256(str(features.shape).encode())
    parts = [features]
    if not isinstance(features, np.ndarray):
        parts = [features.data, features.indices.astype(np.int32), features.indptr.astype(np.int32)]
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
