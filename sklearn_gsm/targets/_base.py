"""What every kind of target provides."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from sklearn_gsm.utils import column_labels, is_plain

if TYPE_CHECKING:
    from sklearn_gsm.targets._labels import Labels

MAX_OUTPUTS = 1000


class Target(ABC):
    """One kind of y, fitted to the training labels.

    A label has three forms. The user's *value* is read as a *code*, such as a class number. A code
    is a row of a *matrix* with ``n_outputs`` columns, such as a one-hot row, and predictions
    estimate that row. A candidate returns *scores*, which ``link`` turns into predictions. Scores
    of zero stand for knowing nothing about a node.

    Attributes
    ----------
    estimator_type : str
        "classifier" or "regressor", as in scikit-learn's tags.
    error_name : str
        What users know the squared error of the predictions as.
    max_dropout : float
        The most dropout that a backbone's default may have.
    names : ndarray of shape (n_outputs,)
        The user's name for each output.
    """

    estimator_type: ClassVar[str] = "classifier"
    error_name: ClassVar[str] = "brier"
    max_dropout: ClassVar[float] = 1.0
    names: np.ndarray

    @property
    def n_outputs(self) -> int:
        """The number of columns of scores and predictions."""
        return len(self.names)

    # Reading y. ``values`` has an entry or a row for each label; ``y`` is what the user passed.

    @classmethod
    def accepts(cls, values: np.ndarray) -> bool:
        """Whether a y of this shape is of this kind, given the estimator's type."""
        return True

    @classmethod
    def check_shape(cls, values: np.ndarray) -> np.ndarray:
        """The values in the shape that the other methods take."""
        return values

    @classmethod
    def find_labelled(cls, values: np.ndarray) -> np.ndarray:
        """Which rows train, if no mask says so."""
        return ~is_blank(values)

    def find_scored(self, values: np.ndarray) -> np.ndarray:
        """Which rows are scored, if no mask says so."""
        return ~is_blank(values)

    @classmethod
    @abstractmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray, y: Any) -> Self:
        """Check the training labels, and learn what is needed to encode any labels."""

    @abstractmethod
    def encode(self, values: np.ndarray, y: Any) -> np.ndarray:
        """Check the values, and return their codes."""

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The user's values for the codes."""
        return codes

    @abstractmethod
    def to_matrix(self, codes: np.ndarray) -> np.ndarray:
        """The ideal predictions for these codes, as float32 of shape (n_labels, n_outputs)."""

    def weigh(self, codes: np.ndarray, class_weight: Any, training: np.ndarray) -> np.ndarray:
        """The factor on each label's weight, given the codes of the ``training`` labels."""
        if class_weight is not None:
            raise ValueError(
                "class_weight needs a y with one class for each row. With several columns, weigh "
                "rows with sample_weight, or choose a threshold for each column of predict_proba."
            )
        return np.ones(len(codes))

    @abstractmethod
    def strata(self, codes: np.ndarray) -> np.ndarray:
        """A group number for each label. Each group is spread evenly over the folds."""

    # Training and calibration

    @abstractmethod
    def link(self, scores: Tensor, dim: int = -1) -> Tensor:
        """The predictions for scores whose outputs lie along ``dim``."""

    @abstractmethod
    def inverse_link(self, predictions: Tensor) -> Tensor:
        """Scores that give these predictions."""

    @abstractmethod
    def loss(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of the rows' losses. ``weights`` has shape (n_rows, 1)."""

    def least_squares_scores(self, fitted: Tensor) -> Tensor:
        """Scores for the values that a least-squares fit to the matrix has predicted."""
        return self.inverse_link(fitted)

    def pseudo_labels(self, guesses: Tensor, labels: Labels) -> Tensor:
        """The truth that unlabelled nodes train on, given their predictions."""
        return guesses

    def temper(self, scores: Tensor, temperature: float | Tensor) -> Tensor:
        """The calibrated predictions. A higher temperature draws them towards knowing nothing."""
        return self.link(scores / temperature)

    def fit_temperature(self, scores: Tensor, labels: Labels) -> float:
        """The temperature with the lowest loss on held-out labels.

        One imagined label says nothing, so that a few correct answers prove no certainty.
        """
        if not len(labels):
            return 1.0
        scores, weights = scores.double(), torch.from_numpy(labels.shares[:, None])
        truth, unknown = torch.from_numpy(labels.matrix).double(), self.link(0 * scores[:1])
        truth = truth.lerp(unknown, 1 / (labels.effective_size + 1))

        def loss(log_temperature: float) -> float:
            return float(self.loss(scores / math.exp(log_temperature), truth, weights))

        return math.exp(minimize_scalar(loss, bounds=(-2, 3), options={"xatol": 1e-3}).x)

    # Answers for users

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        """The predictions as users read them, with a column for each output."""
        return predictions

    @abstractmethod
    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """The code that each row of predictions stands for."""

    def score(self, codes: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
        """The estimator's ``score``. By default, the share of rows that are wholly right."""
        is_right = (self.decide(predictions) == codes).reshape(len(codes), -1).all(axis=1)
        return float(np.average(is_right, weights=weights))

    @abstractmethod
    def metrics(self, predictions: np.ndarray, labels: Labels) -> dict[str, float]:
        """The measures that ``candidates_`` shows beside the squared error; NaN if undefined."""

    @abstractmethod
    def explained_value(self, prediction: Tensor, output: int) -> Tensor:
        """The number that an explanation divides up, from one node's prediction."""

    def explained_unit(self, output: int) -> float:
        """What one unit of ``explained_value`` is for the user."""
        return 1.0


def is_blank(values: np.ndarray) -> np.ndarray:
    """Which rows hold nothing but gaps."""
    return pd.isna(values).all(axis=tuple(range(1, values.ndim)))


def output_names(values: np.ndarray, y: Any) -> np.ndarray:
    """The names of y's columns or, if they have none, their positions."""
    if values.ndim == 1:
        return pd.Index([getattr(y, "name", None) or 0], tupleize_cols=False).to_numpy()
    labels = column_labels(y)
    if labels is not None and labels.has_duplicates:
        raise ValueError(
            f"y repeats the column {labels[labels.duplicated()][0]!r}. Rename or drop it."
        )
    return np.arange(values.shape[1]) if labels is None else labels.to_flat_index().to_numpy()


def check_outputs(values: np.ndarray, y: Any, names: np.ndarray) -> None:
    """Refuse a y whose columns are not the fitted ones, in their order."""
    given, fitted = pd.Index(output_names(values, y)), pd.Index(names)
    are_named = len(names) > 1 and not (is_plain(given) or is_plain(fitted))
    if len(given) != len(fitted) or (are_named and not given.equals(fitted)):
        raise ValueError(
            f"y has the {len(given)} column(s) {given[:8].tolist()}, but fit was given the "
            f"{len(fitted)} column(s) {fitted[:8].tolist()}. Give the same ones, in that order."
        )
