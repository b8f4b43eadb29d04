"""One class for each row."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.targets._base import MAX_OUTPUTS, Target, is_blank
from sklearn_gsm.targets._labels import Labels
from sklearn_gsm.targets._spellings import refuse_spelling_variants
from sklearn_gsm.utils import saved

_REGRESSOR = "To predict a number, use GSMGNNRegressor."


@saved("classes", "names")
@dataclass
class Classes(Target):
    """Codes are positions in the sorted ``names``, and -1 for a class that did not train.

    Predictions are probabilities, by a softmax, and the loss is the cross-entropy.
    """

    names: np.ndarray

    @classmethod
    def accepts(cls, values: np.ndarray) -> bool:
        return values.ndim == 1 or values.shape[1] == 1

    @classmethod
    def check_shape(cls, values: np.ndarray) -> np.ndarray:
        return values if values.ndim == 1 else column_or_1d(values, warn=True)

    @classmethod
    def find_labelled(cls, values: np.ndarray) -> np.ndarray:
        """None, NaN and NA are unlabelled, and so is -1 where that is unambiguous."""
        labelled = find_unmarked(values)
        if labelled is None:
            _refuse_continuous(tidy(values[~is_blank(values)]))
            raise ValueError(
                "y holds -1 beside labels that make its meaning ambiguous. If -1 marks unlabelled "
                "rows, pass label_mask=(y != -1), or graph[y != -1], y[y != -1]. If it is a class, "
                "pass label_mask=np.ones(len(y), dtype=bool)."
            )
        return labelled

    def find_scored(self, values: np.ndarray) -> np.ndarray:
        return ~is_blank(values) & (_is_minus_one(self.names).any() | ~_is_minus_one(values))

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray, y: Any) -> Self:
        known = tidy(values)
        refuse_spelling_variants(known, y)
        _refuse_continuous(known)
        check_classification_targets(known)
        classes = np.unique(known)
        if len(classes) < 2:
            raise ValueError(
                f"The training labels hold only one class, {classes[0]}. Label at least "
                "one row of another class; if -1 is that class, pass label_mask."
            )
        if len(classes) > MAX_OUTPUTS:
            raise ValueError(
                f"y has {len(classes):,} classes, past the limit of {MAX_OUTPUTS:,}. Check that it "
                f"is not an id, or merge the rare classes. {_REGRESSOR}"
            )
        return cls(classes)

    def encode(self, values: np.ndarray, y: Any) -> np.ndarray:
        values = tidy(values)
        if len(values) and isinstance(values[0], str) != isinstance(self.names[0], str):
            raise ValueError(
                f"y holds labels such as {values[:1].tolist()[0]!r}, but the classes are "
                f"{self.names.tolist()}. Give labels of the type that fit was given."
            )
        refuse_spelling_variants(values, y, self.names)
        numbers = {label: number for number, label in enumerate(self.names.tolist())}
        return np.array([numbers.get(value, -1) for value in values.tolist()], dtype=np.int64)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self.names[codes]

    def to_matrix(self, codes: np.ndarray) -> np.ndarray:
        return (codes[:, None] == np.arange(self.n_outputs)).astype(np.float32)

    def weigh(self, codes: np.ndarray, class_weight: Any, training: np.ndarray) -> np.ndarray:
        by_class = np.ones(self.n_outputs)
        if class_weight is not None:
            by_class = compute_class_weight(
                class_weight, classes=self.names, y=self.names[training]
            )
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
        # A validation label of a class that never trains can decide nothing.
        return by_class[codes] * (codes >= 0)

    def strata(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def link(self, scores: Tensor, dim: int = -1) -> Tensor:
        return scores.softmax(dim)

    def inverse_link(self, predictions: Tensor) -> Tensor:
        return predictions.clamp_min(1e-30).log()

    def loss(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        # Torch's softmax is far faster with few classes along the first axis than along the last.
        return -(scores.T.log_softmax(0) * (truth * weights).T).sum()

    def least_squares_scores(self, fitted: Tensor) -> Tensor:
        return 8 * fitted  # This brings them into the range of temperatures that are tried.

    def pseudo_labels(self, guesses: Tensor, labels: Labels) -> Tensor:
        """Sharpened guesses. Each row sums to the weight of its classes."""
        counts = np.bincount(labels.codes, minlength=self.n_outputs)
        frequencies = guesses.new_tensor((counts + 10) / (counts + 10).sum())
        guesses = functional.normalize(guesses**3 + 1e-12, p=1, eps=0)
        # Hold the classes near their labelled frequencies, or the largest would swallow the rest.
        for _ in range(3):
            guesses = functional.normalize(guesses * frequencies / guesses.mean(0), p=1, eps=0)
        guesses = guesses * guesses.new_tensor(labels.shares @ labels.matrix / counts.clip(1))
        return guesses / guesses.sum(1).mean()

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.argmax(axis=1)

    def metrics(self, predictions: np.ndarray, labels: Labels) -> dict[str, float]:
        codes, weights = labels.codes, labels.weights
        found = {"accuracy": self.score(codes, predictions, weights) if len(codes) else np.nan}
        if self.n_outputs == 2:
            found["auc"] = np.nan
            if len(np.unique(codes)) == 2:
                found["auc"] = roc_auc_score(codes, predictions[:, 1], sample_weight=weights)
        return found

    def explained_value(self, prediction: Tensor, output: int) -> Tensor:
        """The log-odds of the class against all the others."""
        logs = prediction.clamp_min(1e-300).log()
        return logs[output] - torch.cat([logs[:output], logs[output + 1 :]]).logsumexp(0)


def find_unmarked(values: np.ndarray) -> np.ndarray | None:
    """The rows that are neither blank nor marked with -1, or None if -1 may be a real label."""
    labelled, marked = ~is_blank(values), _is_minus_one(values)
    if not marked.any() or (others := set(tidy(values[labelled & ~marked]).tolist())) == {1}:
        return labelled
    if others == {0, 1} or any(isinstance(other, int | float) and other < 0 for other in others):
        return None
    return labelled & ~marked


def tidy(values: np.ndarray) -> np.ndarray:
    """Labels in their natural type, once the gaps that made them objects are gone."""
    if values.dtype != object or pd.api.types.infer_dtype(values) in ("string", "empty"):
        return values
    if any(map(pd.api.types.is_list_like, values.flat)):
        raise ValueError(
            "y holds a list of labels for a row. Give a 0/1 column for each label instead: "
            "sklearn.preprocessing.MultiLabelBinarizer().fit_transform(y), on the labelled rows."
        )
    if any(isinstance(value, str) for value in values.flat):
        raise ValueError("y mixes text and other labels. Convert them to one type.")
    return np.array(values.tolist())


def _refuse_continuous(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and len(
        odd := values[np.isfinite(values) & (values != np.floor(values))]
    ):
        raise ValueError(
            f"Unknown label type: continuous. y holds values such as {odd[0]:g}, which are no "
            f"classes. {_REGRESSOR}"
        )


def _is_minus_one(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return np.array([isinstance(value, Number) and value == -1 for value in values], dtype=bool)
    return values == -1 if values.dtype.kind in "if" else np.zeros(len(values), dtype=bool)
