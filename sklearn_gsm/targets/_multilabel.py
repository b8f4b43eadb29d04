"""Several labels for each row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy.special import logit
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.targets._base import MAX_OUTPUTS, Target, check_outputs, output_names
from sklearn_gsm.targets._labels import Labels
from sklearn_gsm.utils import saved, thresholds


@saved("multi-label", "names prior_logits")
@dataclass
class MultiLabel(Target):
    """Codes are rows of zeros and ones, and predictions are each label's own probability.

    That is ``sigmoid(prior_logits + scores)``, so a network starts at the labels' frequencies, and
    weight decay and temperature both draw it back to them. The loss is the sum of the labels'
    binary cross-entropies.
    """

    names: np.ndarray
    prior_logits: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray, y: Any) -> Self:
        if values.shape[1] > MAX_OUTPUTS:
            raise ValueError(
                f"y has {values.shape[1]:,} columns, past the limit of {MAX_OUTPUTS:,} labels. "
                "Drop the rarest ones."
            )
        target = cls(output_names(values, y), np.zeros(0))
        labels = Labels(np.arange(len(values)), target.encode(values, y), weights, target)
        n_labels = labels.effective_size
        # Half an imagined row of each kind keeps a label without any positive row finite.
        counts = n_labels * labels.shares @ labels.codes
        return replace(target, prior_logits=logit((counts + 0.5) / (n_labels + 1)))

    def encode(self, values: np.ndarray, y: Any) -> np.ndarray:
        check_outputs(values, y, self.names)
        is_set = values == 1
        if len(odd := np.argwhere(~is_set & (values != 0))):
            value, name = values[tuple(odd[:1].T)].tolist()[0], self.names.tolist()[odd[0, 1]]
            raise ValueError(
                f"A y with several columns must hold only 0 and 1, but column {name!r} has "
                f"{value!r}. Leave an unlabelled row wholly blank (NaN). For numbers, use "
                "GSMGNNRegressor; for several columns of classes, MultiOutputClassifier; and for "
                "lists of labels, MultiLabelBinarizer."
            )
        return is_set.astype(np.int8)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return codes.astype(np.int64)

    def to_matrix(self, codes: np.ndarray) -> np.ndarray:
        return codes.astype(np.float32)

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """By each row's rarest label. Groups too small for all folds are pooled."""
        rarest_first = codes[:, np.argsort(codes.sum(axis=0), kind="stable")]
        groups = np.where(codes.any(axis=1), rarest_first.argmax(axis=1) + 1, 0)
        return np.where(np.bincount(groups)[groups] < thresholds.N_FOLDS, 0, groups)

    def link(self, scores: Tensor, dim: int = -1) -> Tensor:
        logits = scores.movedim(dim, -1) + scores.new_tensor(self.prior_logits)
        return logits.clamp(-30, 30).sigmoid().movedim(-1, dim)

    def inverse_link(self, predictions: Tensor) -> Tensor:
        return predictions.logit(torch.finfo(predictions.dtype).eps) - predictions.new_tensor(
            self.prior_logits
        )

    def loss(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        logits = scores + scores.new_tensor(self.prior_logits)
        return ((functional.softplus(logits) - truth * logits) * weights).sum()

    def least_squares_scores(self, fitted: Tensor) -> Tensor:
        # Such a fit leaves the range of probabilities, and says little that close to its ends.
        priors = fitted.new_tensor(self.prior_logits).sigmoid()
        return self.inverse_link(fitted.clamp(priors / 10, 1 - (1 - priors) / 10))

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions > 0.5).astype(np.int8)

    def metrics(self, predictions: np.ndarray, labels: Labels) -> dict[str, float]:
        """The average precision, over the labels that have a positive row."""
        seen, precision = labels.codes.any(axis=0), np.nan
        if seen.any():
            truth, weights = labels.codes[:, seen], labels.weights
            precision = average_precision_score(truth, predictions[:, seen], sample_weight=weights)
        return {"average_precision": precision}

    def explained_value(self, prediction: Tensor, output: int) -> Tensor:
        """The log-odds of the label."""
        return prediction[output].logit()
