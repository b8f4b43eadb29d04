"""The one measure behind stopping and every choice: the Brier score at its best temperature.

Accuracy is too coarse for a few dozen labels and rewards guessing the majority class. The log
loss rises as soon as a network grows overconfident, long before its decisions stop improving.
"""

from typing import TypeVar

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score
from torch import Tensor

from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Labels

_SHARPNESS = 2.0 ** np.linspace(-3, 2, 11)
_SHARES = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
_N_RESAMPLES = 200

Array = TypeVar("Array", np.ndarray, Tensor)


class Judge:
    """Scores predictions for a fixed set of labels."""

    def __init__(self, labels: Labels, like: Tensor | None = None) -> None:
        like = torch.empty(0).float() if like is None else like
        self.truth = to_tensor(labels.one_hot.T, like)
        self.shares = to_tensor(labels.shares, like)
        self.sharpness = to_tensor(_SHARPNESS[:, None, None], like)

    def errors(self, scores: Tensor) -> Tensor:
        """The squared error of each label, from class scores on a log scale."""
        errors = self._by_temperature(scores)
        return errors[(errors @ self.shares).argmin()]

    def loss(self, scores: Tensor) -> Tensor:
        return (self._by_temperature(scores) @ self.shares).min()

    def _by_temperature(self, scores: Tensor) -> Tensor:
        probabilities = (self.sharpness * scores.T.contiguous()).softmax(1)
        return probabilities.sub_(self.truth).square_().sum(1)


def errors_of(probabilities: np.ndarray, labels: Labels) -> np.ndarray:
    return Judge(labels).errors(torch.from_numpy(_log(probabilities)).float()).numpy()


def loss_of(probabilities: np.ndarray, labels: Labels) -> float:
    return float(errors_of(probabilities, labels) @ labels.shares)


def accuracy_of(probabilities: np.ndarray, labels: Labels) -> float:
    return float((probabilities.argmax(axis=1) == labels.classes) @ labels.shares)


def auc_of(probabilities: np.ndarray, labels: Labels) -> float:
    """The ROC AUC of two classes; NaN unless both are among the labels."""
    if len(np.unique(labels.classes)) < 2:
        return np.nan
    return float(roc_auc_score(labels.classes, probabilities[:, 1], sample_weight=labels.weights))


def clearly_better(errors: np.ndarray, rival_errors: np.ndarray, labels: Labels) -> bool:
    """By more than one standard error of the difference."""
    gains = rival_errors - errors
    gain = gains @ labels.shares
    return bool(gain > np.linalg.norm((gains - gain) * labels.shares))


def best_share(
    base: np.ndarray, addition: np.ndarray, labels: Labels, rng: np.random.Generator
) -> float:
    """How much of ``addition`` to mix into ``base``.

    It is the best share averaged over resamples of the labels: near a half where they cannot tell
    the two apart, and exactly 0 or 1 where they can.
    """
    errors = np.stack([errors_of(mix(base, addition, share), labels) for share in _SHARES], axis=1)
    errors *= labels.shares[:, None]
    # With many labels, resampling groups of them is as good and far cheaper.
    groups = np.add.reduceat(
        rng.permutation(errors), np.arange(0, len(errors), len(errors) // 2000 + 1)
    )
    resamples = rng.standard_exponential((_N_RESAMPLES, len(groups)), dtype=np.float32)
    return float(_SHARES[(resamples @ groups).argmin(axis=1)].mean())


def mix(base: Array, addition: Array, share: float) -> Array:
    return base + float(share) * (addition - base)


def fit_temperature(probabilities: np.ndarray, labels: Labels) -> float:
    """The temperature with the lowest log loss.

    One imagined label is spread over all classes, so that a few correct answers prove no certainty.
    """
    if not len(labels):
        return 1.0
    doubt = 1 / (labels.effective_size + 1)
    targets = (labels.one_hot * (1 - doubt) + doubt / labels.n_classes) * labels.shares[:, None]
    scores = _log(probabilities)

    def loss(log_temperature: float) -> float:
        return -np.sum(targets * log_softmax(scores / np.exp(log_temperature), axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 3), options={"xatol": 1e-3}).x))


def temper(probabilities: Array, temperature: float) -> Array:
    tempered = (torch.as_tensor(probabilities).clamp_min(1e-30).log() / temperature).softmax(-1)
    return tempered if isinstance(probabilities, Tensor) else tempered.numpy()


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, 1e-30))
