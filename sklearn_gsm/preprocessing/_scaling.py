"""Ways to scale encoded columns. Every row is scaled by itself, from fitted constants."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import QuantileTransformer, normalize

from sklearn_gsm.utils import (
    Features,
    Matrix,
    as_csr,
    cached,
    map_rows,
    row_sample,
    saved,
    squared_norms,
    thresholds,
    to_dense,
)

ROW_LENGTH = 4.0  # Typical length of a scaled row: the learning rates are set for it.


def plausible_scalings(encoded: Features) -> list[str]:
    """The scalings worth a try, the likeliest first."""
    if sparse.issparse(encoded):
        return ["tfidf", "shared"]
    spreads = _as_floats(row_sample(encoded)).std(axis=0)
    # Many columns of like spread are pixels or an embedding, whose variances mean something.
    if len(spreads) >= 16 and spreads.max() <= 8 * np.median(spreads):
        return ["shared", "standard", "quantile"]
    return ["standard", "quantile"]


@saved("column scaling", "name median spread quantiles mean scale")
@dataclass
class ColumnScaling:
    """Dense columns: tame the tails ("standard") or rank them ("quantile"), then standardise."""

    name: str
    median: np.ndarray
    spread: np.ndarray
    quantiles: Any
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, name: str, columns: Matrix) -> Self:
        sample = _as_floats(columns)
        low, median, high = np.percentile(sample, [25, 50, 75], axis=0)
        spread = np.where(high > low, high - low, _deviations(sample))
        quantiles = None
        if name == "quantile":
            quantiles = QuantileTransformer(n_quantiles=min(200, len(sample)), subsample=None)
            quantiles.fit(sample)
        scaling = cls(name, median, spread, quantiles, np.zeros(1), np.ones(1))
        reshaped = scaling.transform(sample)
        scaling.mean = reshaped.mean(axis=0)
        if name != "shared":
            # A flag keeps one unit between its values, so that a rare one does not stand out.
            is_flag = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
            gap = np.ptp(reshaped, axis=0)
            scaling.scale = np.where(is_flag & (gap > 0), gap / 2, _deviations(reshaped))
        return scaling

    def transform(self, columns: Matrix) -> np.ndarray:
        values = to_dense(columns).astype(np.float64)
        if self.name == "quantile":
            values = self.quantiles.transform(values)
        elif self.name == "standard":
            values = np.arcsinh((values - self.median) / (2 * self.spread))
        return (values - self.mean) / self.scale


@saved("scaling", "name measured columns word_weights groups gain is_dense")
@dataclass
class Scaling:
    """One scaling of a whole table; "none" only converts it.

    In a sparse table, columns of measurements are standardised, and the others are words: weighted
    by TF-IDF, or under "shared" left in proportion. ``groups`` is as from ``Encoding.groups``, if
    the table has categories, lists or text. Each of those then gets the same length in each row.
    """

    name: str
    measured: np.ndarray
    columns: ColumnScaling | None
    word_weights: np.ndarray | None
    groups: np.ndarray | None
    gain: float
    is_dense: bool

    @classmethod
    @cached
    def fit(cls, name: str, encoded: Features, groups: np.ndarray | None = None) -> Self:
        n_rows, width = encoded.shape
        measured, word_weights, is_dense = np.arange(width), None, True
        groups = groups if sparse.issparse(encoded) and np.any(groups) else None
        if isinstance(encoded, sparse.csr_array):
            counts = np.bincount(encoded.indices, minlength=width)
            highest = to_dense(encoded.max(axis=0)).ravel()[encoded.indices]
            graded = np.bincount(encoded.indices, encoded.data != highest, width) > 0
            if groups is not None:
                is_few = np.sum(groups == 0) <= thresholds.MAX_TREE_COLUMNS
                graded = (groups == 0) & (graded | is_few)
            # Among flags, a few graded columns are measurements; many are counts of words.
            is_rare = graded.sum() < thresholds.MANY_COLUMNS or (groups is not None and is_few)
            measured = np.flatnonzero(graded & (is_rare | (counts > 0.9 * n_rows)))
            word_weights = np.ones(width)
            if name == "tfidf":
                word_weights += np.log((1 + n_rows) / (1 + counts))
            word_weights[measured] = 0
            is_dense = bool(encoded.nnz > thresholds.DENSE_SHARE * n_rows * width)
        if name == "none":
            return cls(name, measured[:0], None, None, None, 1.0, is_dense)
        columns, sample = None, row_sample(encoded)
        if len(measured):
            column_scaling = name if word_weights is None else "standard"
            columns = ColumnScaling.fit(column_scaling, sample[:, measured])
        scaling = cls(name, measured, columns, word_weights, groups, 1.0, is_dense)
        length = np.sqrt(squared_norms(scaling._unit(sample)).mean())
        scaling.gain = float(ROW_LENGTH / length) if length > 0 else 1.0
        return scaling

    @classmethod
    def likeliest(cls, encoded: Features, automatic: bool, groups: np.ndarray) -> Scaling:
        """Where no labels can choose."""
        return cls.fit(plausible_scalings(encoded)[0] if automatic else "none", encoded, groups)

    def item_columns(self) -> dict[int, np.ndarray]:
        """For each of the ``groups``, its columns that are not measured."""
        if self.groups is None:
            return {}
        columns = np.delete(np.arange(len(self.groups)), self.measured)
        by_group = pd.Series(columns).groupby(self.groups[columns]).indices
        return {int(group): columns[places] for group, places in by_group.items()}

    def transform(self, encoded: Features) -> Matrix:
        """The features as float32."""
        scaled = map_rows(lambda rows: (self._unit(rows) * self.gain).astype(np.float32), encoded)
        return to_dense(scaled) if self.is_dense else scaled

    def _unit(self, encoded: Matrix) -> Matrix:
        if self.word_weights is None:
            return encoded if self.columns is None else self.columns.transform(encoded)
        words = sparse.csr_array(encoded, copy=True)
        if self.name == "tfidf":
            words.data = np.sign(words.data) * np.log1p(np.abs(words.data))
        words.data *= self.word_weights[words.indices]
        if self.groups is not None:
            words = _with_equal_groups(words, self.groups)
        elif self.name == "tfidf":
            words = normalize(words, copy=False) * ROW_LENGTH
        if self.columns is None:
            return words
        placed = sparse.eye_array(encoded.shape[1], format="csr")[self.measured]
        standardised = as_csr(self.columns.transform(encoded[:, self.measured]), np.float64)
        return as_csr(words + standardised @ placed, np.float64)


def _with_equal_groups(words: sparse.csr_array, groups: np.ndarray) -> sparse.csr_array:
    """In each row, the entries of a group get the length of a flag's step. Columns are sorted."""
    words.eliminate_zeros()
    words.sort_indices()
    is_start = np.diff(groups[words.indices], prepend=-1) != 0
    is_start[words.indptr[:-1][np.diff(words.indptr) > 0]] = True
    runs = is_start.cumsum() - 1
    words.data *= 2 / np.sqrt(np.bincount(runs, words.data**2))[runs]
    return words


def _as_floats(columns: Matrix) -> np.ndarray:
    return np.ascontiguousarray(to_dense(columns), dtype=np.float64)


def _deviations(sample: np.ndarray) -> np.ndarray:
    """Standard deviations, with 1 for a constant column."""
    return np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), 1.0)
