"""The one measure behind stopping and every choice: the squared error at the best temperature.

For classes this is the Brier score. Accuracy is too coarse for a few dozen labels, and rewards
guessing the majority class. The log loss rises as soon as a network grows overconfident, long
before its decisions stop improving.
"""

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.ops import CPU, to_tensor
from sklearn_gsm.targets._labels import Labels

_INVERSE_TEMPERATURES = 2.0 ** np.linspace(-3, 2, 11)


class SquaredErrorScorer:
    """Measures ``|link(scores / T) - truth|²`` on fixed labels, at the best of 11 temperatures."""

    def __init__(self, labels: Labels, device: torch.device = CPU) -> None:
        self.target = labels.target
        self.truth = to_tensor(labels.matrix.T, device)
        self.shares = to_tensor(labels.shares, device)
        self.factors = to_tensor(_INVERSE_TEMPERATURES[:, None, None], device)

    def errors(self, scores: Tensor) -> Tensor:
        """The error of each label."""
        errors = self._by_temperature(scores)
        return errors[(errors @ self.shares).argmin()]

    def mean_error(self, scores: Tensor) -> Tensor:
        """The weighted mean of ``errors``."""
        return (self._by_temperature(scores) @ self.shares).min()

    def _by_temperature(self, scores: Tensor) -> Tensor:
        predictions = self.target.link(self.factors * scores.T.contiguous(), dim=1)
        return predictions.sub_(self.truth).square_().sum(1)


def squared_errors(predictions: Tensor, labels: Labels) -> np.ndarray:
    """The scorer's error of each label, from predictions on the CPU."""
    scores = labels.target.inverse_link(predictions).float()
    return SquaredErrorScorer(labels).errors(scores).numpy()


def mean_squared_error(predictions: Tensor, labels: Labels) -> float:
    """The weighted mean of ``squared_errors``; NaN without labels."""
    return float(squared_errors(predictions, labels) @ labels.shares) if len(labels) else np.nan
