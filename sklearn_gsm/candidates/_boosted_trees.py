"""scikit-learn's boosted trees as plain arrays, which outlive its upgrades."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_gsm.utils import saved

MAX_LEAVES = 12
# The lowest set bit of each mask of leaves.
_FIRST_LEAF = np.array(
    [(mask & -mask).bit_length() - 1 for mask in range(2**MAX_LEAVES)], dtype=np.int8
)


@saved("boosted trees", "baseline columns thresholds left_leaves values")
@dataclass
class BoostedTrees:
    """A sum of trees with one output, evaluated without walking them.

    Each split at which a row goes right rules out the leaves to its left. The row's leaf is the
    first that remains (QuickScorer, Lucchese et al. 2015).

    Attributes
    ----------
    columns, thresholds, left_leaves : ndarray of shape (MAX_LEAVES - 1, n_trees)
        For each split, the column and the value above which a row goes right, and a bit for each
        leaf on its left.
    values : ndarray of shape (n_trees, MAX_LEAVES)
        The leaves from left to right.
    """

    baseline: float
    columns: np.ndarray
    thresholds: np.ndarray
    left_leaves: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, baseline: float, n_trees: int = 0) -> Self:
        """Trees that add nothing to the baseline."""
        splits, values = (
            np.zeros((MAX_LEAVES - 1, n_trees), np.int32),
            np.zeros((n_trees, MAX_LEAVES), np.float32),
        )
        return cls(baseline, splits, splits.astype(np.float32), splits.astype(np.uint16), values)

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Copy a ``HistGradientBoosting`` regressor, or the log-odds of a binary classifier.

        This is the only code that reads their private attributes. The nodes of each tree are in
        preorder, and the model has seen neither gaps nor categories.
        """
        trees = cls.empty(float(model._baseline_prediction.item()), len(model._predictors))
        for number, (predictor,) in enumerate(model._predictors):
            is_leaf = predictor.nodes["is_leaf"].astype(bool)
            splits, n_before = predictor.nodes[~is_leaf], is_leaf.cumsum() - is_leaf
            used = slice(len(splits)), number
            trees.columns[used] = splits["feature_idx"]
            trees.thresholds[used] = splits["num_threshold"]
            trees.left_leaves[used] = 2 ** n_before[splits["right"]] - 2 ** n_before[splits["left"]]
            trees.values[number, : len(splits) + 1] = predictor.nodes["value"][is_leaf]
        return trees

    def predict(self, by_column: np.ndarray) -> np.ndarray:
        """The sums for the rows of X, given its transpose of shape (n_columns, n_rows)."""
        remaining = np.full((len(self.values), by_column.shape[1]), 2**MAX_LEAVES - 1, np.uint16)
        for columns, limits, left in zip(
            self.columns, self.thresholds, self.left_leaves, strict=True
        ):
            remaining &= ~((by_column[columns] > limits[:, None]) * left[:, None])
        starts = np.arange(len(self.values), dtype=np.int32)[:, None] * MAX_LEAVES
        return self.baseline + self.values.take(_FIRST_LEAF.take(remaining) + starts).sum(axis=0)
