"""One or several numbers for each row."""

import warnings
from dataclasses import dataclass
from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from torch import Tensor

from sklearn_gsm.targets._base import MAX_OUTPUTS, Target, check_outputs, output_names
from sklearn_gsm.targets._labels import Labels
from sklearn_gsm.utils import saved, thresholds

# A value is wild if it lies so many times the range of the others away from them.
_WILD_GAP = 10
# More such values are left as they are, since they may be a group that the features can tell.
_MAX_WILD = 2
_MIN_LABELS = 8


@saved("numbers", "names is_flat low high mean scale")
@dataclass
class Numbers(Target):
    """Codes are the user's numbers. Scores and predictions are those numbers standardised.

    The loss is the squared error, so predictions estimate the mean. ``low`` and ``high`` are each
    column's extremes without its wild values, which count as the nearer of the two. A constant
    column has a ``scale`` of zero.
    """

    estimator_type: ClassVar[str] = "regressor"
    error_name: ClassVar[str] = "squared_error"
    # Its noise goes straight into a number, unlike into a class.
    max_dropout: ClassVar[float] = 0.1

    names: np.ndarray
    is_flat: bool  # Whether y was one-dimensional.
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray, y: Any) -> Self:
        names = output_names(values, y)
        if len(names) > MAX_OUTPUTS:
            raise ValueError(
                f"y has {len(names):,} columns, past the limit of {MAX_OUTPUTS:,} targets. Reduce "
                "them first, with PCA for example."
            )
        numbers = _as_numbers(values).reshape(len(values), -1)
        low, high = np.transpose([_usual_range(column) for column in numbers.T])
        _warn_of_distant_values(numbers, low, high, names)
        # Measured in ranges, no unit of y can overflow when it is squared.
        spans = high - low
        relative = (numbers.clip(low, high) - low) / np.where(spans > 0, spans, 1)
        center = np.average(relative, axis=0, weights=weights)
        spread = np.sqrt(np.average(np.square(relative - center), axis=0, weights=weights))
        return cls(names, values.ndim == 1, low, high, low + center * spans, spread * spans)

    def encode(self, values: np.ndarray, y: Any) -> np.ndarray:
        check_outputs(values, y, self.names)
        return self._shaped(_as_numbers(values))

    def to_matrix(self, codes: np.ndarray) -> np.ndarray:
        numbers = codes.reshape(len(codes), self.n_outputs)
        nearest = numbers.clip(self.low, self.high)
        is_wild = np.abs(numbers - nearest) > _WILD_GAP * (self.high - self.low)
        numbers = np.where(is_wild & (is_wild.sum(axis=0) <= _MAX_WILD), nearest, numbers)
        return (
            ((numbers - self.mean) / np.where(self.scale > 0, self.scale, 1))
            .clip(-1e6, 1e6)
            .astype(np.float32)
        )

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """Runs of neighbouring values of the first column, with one or two for each fold."""
        ranks = np.argsort(np.argsort(self.to_matrix(codes)[:, 0], kind="stable"))
        return ranks * max(len(codes) // (2 * thresholds.N_FOLDS), 1) // len(codes)

    def link(self, scores: Tensor, dim: int = -1) -> Tensor:
        return scores

    def inverse_link(self, predictions: Tensor) -> Tensor:
        return predictions

    def loss(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        return ((scores - truth).square() * weights).sum()

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        return self.mean + self.scale * predictions

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return self._shaped(self.in_units(predictions))

    def score(self, codes: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
        """R², averaged over the columns."""
        return float(r2_score(codes, self.decide(predictions), sample_weight=weights))

    def metrics(self, predictions: np.ndarray, labels: Labels) -> dict[str, float]:
        if len(labels) < 2:
            return {"r2": np.nan}
        scores = predictions * (self.scale > 0)
        return {"r2": r2_score(labels.matrix, scores, sample_weight=labels.weights)}

    def explained_value(self, prediction: Tensor, output: int) -> Tensor:
        """The standardised number."""
        return prediction[output]

    def explained_unit(self, output: int) -> float:
        return float(self.scale[output])

    def _shaped(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.reshape(len(numbers), *([] if self.is_flat else [self.n_outputs]))


def _as_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    unknown = () if values.dtype.kind in "biuf" else values.flat
    if odd := [value for value in unknown if not _is_real(value)]:
        # One stray cell makes a whole column text, so that cell is the one to name.
        is_stray = pd.to_numeric(pd.Series(map(str, odd)), errors="coerce").isna()
        raise ValueError(
            f"y must hold numbers, but has {odd[is_stray.argmax()]!r}. Convert text with "
            "pandas.to_numeric, and dates or durations to a number of days. For classes, use "
            "GSMGNNClassifier."
        )
    numbers = values.astype(np.float64)
    if not (np.abs(numbers) < 1e300).all():
        raise ValueError("y contains infinity. Write NaN where the value is unknown.")
    return numbers


def _is_real(value: Any) -> bool:
    return isinstance(value, Number | np.bool_) and not isinstance(value, complex | np.timedelta64)


def _usual_range(column: np.ndarray) -> tuple[float, float]:
    """The extremes of a column without its wild values."""
    rising, size = np.sort(column), len(column)
    for n_wild in range(_MAX_WILD * (size >= _MIN_LABELS), 0, -1):
        for n_below in range(n_wild + 1):
            end = size - n_wild + n_below
            low, high = rising[n_below], rising[end - 1]
            gaps = np.append(low - rising[:n_below], rising[end:] - high)
            if gaps.min() > _WILD_GAP * (high - low) > 0:
                return low, high
    return rising[0], rising[-1]


def _warn_of_distant_values(
    numbers: np.ndarray, low: np.ndarray, high: np.ndarray, names: np.ndarray
) -> None:
    """Warn of wild values, and of one extreme that is repeated far from the rest, such as 9999."""
    for column, usual, name in zip(
        numbers.T, zip(low, high, strict=True), names.tolist(), strict=True
    ):
        for extreme in (column.min(), column.max()):
            rest, is_wild = column[column != extreme], not usual[0] <= extreme <= usual[1]
            if 2 * len(rest) <= len(column) or len(rest) < _MIN_LABELS - _MAX_WILD:
                continue
            ends = usual if is_wild else (rest.min(), rest.max())
            if is_wild or abs(extreme - np.clip(extreme, *ends)) > _WILD_GAP * np.ptp(ends) > 0:
                warnings.warn(
                    f"{f'Column {name!r} of y' if len(names) > 1 else 'y'} has the value "
                    f"{extreme:g} in {len(column) - len(rest)} row(s), far from the others, which "
                    f"run from {ends[0]:g} to {ends[1]:g}. It counts as "
                    f"{'the nearer of those' if is_wild else 'a real value'}. If it stands for an "
                    "unknown value, write NaN instead.",
                    stacklevel=2,
                )
                return
