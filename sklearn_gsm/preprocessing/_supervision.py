"""The choices of preprocessing that labels make, if a fit has any."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.utils import (
    Features,
)


class Supervision(NamedTuple):
    """What a fit with labels adds: a choice by ``(encoded, groups, adjacency)``, and its labels.

    ``matrix`` has a row for each of the labelled ``rows``.
    """

    choose_scaling: Callable[[Features, np.ndarray, sparse.csr_array | None], Scaling]
    rows: np.ndarray
    matrix: np.ndarray
    is_stored: bool

    def by_row(self, n_rows: int) -> np.ndarray:
        """The centred matrix with a row for every node, which is NaN if it has no label."""
        labels = np.full((n_rows, self.matrix.shape[1]), np.nan, dtype=np.float32)
        labels[self.rows] = self.matrix - self.matrix.mean(axis=0)
        return labels


def fit_scaling(
    encoded: Features,
    groups: np.ndarray,
    adjacency: sparse.csr_array | None,
    automatic: bool,
    supervision: Supervision | None,
) -> Scaling:
    if automatic and supervision is not None:
        return supervision.choose_scaling(encoded, groups, adjacency)
    return Scaling.likeliest(encoded, automatic, groups)
