"""Read labels, masks and weights. Values outside the masks are never looked at."""

from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from sklearn_gsm.estimators._spellings import refuse_spelling_variants
from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._arrays import as_column, as_native, is_polars
from sklearn_gsm.graph._names import row_names
from sklearn_gsm.preprocessing._profile import find_gaps
from sklearn_gsm.training._labels import Labels

MAX_CLASSES = 1000


def read_training_labels(
    graph: Graph,
    y: Any,
    label_mask: Any,
    validation_mask: Any,
    sample_weight: Any,
    class_weight: Any,
) -> tuple[np.ndarray, Labels, Labels | None]:
    """The classes, the training labels and the validation labels."""
    if len(np.unique(graph.rows)) < len(graph):
        raise ValueError("Some nodes are selected twice. Select each once and use sample_weight.")
    values = as_label_array(y, graph)
    _check_orders(
        graph, label_mask=label_mask, validation_mask=validation_mask, sample_weight=sample_weight
    )
    validating = np.zeros(len(graph), dtype=bool)
    if validation_mask is not None:
        validating = _masked(values, validation_mask, "validation_mask")
    if label_mask is None:
        training = ~validating
        training[training] = find_labelled(values[training])
    else:
        training = _masked(values, label_mask, "label_mask") & ~validating
    _refuse_unlabelled_part(graph, training | validating)
    if len(leaked := np.setdiff1d(graph.label_sources, graph.rows[training])):
        raise ValueError(
            f"A supervised NodeTransformer has learnt from {len(leaked)} label(s) that do not "
            "train here, so scores on those rows would be too high. Masks do not reach it. Fit "
            "both on the training rows only, graph[mask], y[mask], best in one Pipeline."
        )

    weights = _read_weights(sample_weight, training | validating)
    training = training & (weights > 0)
    known = tidy(values[training])
    refuse_spelling_variants(values[training | validating], y)
    classes = _find_classes(known)
    if class_weight is not None:
        by_class = compute_class_weight(class_weight, classes=classes, y=known)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")

    def labels_under(mask: np.ndarray) -> Labels:
        codes = _class_numbers(classes, values[mask])
        weight = weights[mask] * (1 if class_weight is None else by_class[codes])
        # A validation label of a class that never trains can decide nothing.
        return Labels(graph.rows[mask], codes, weight, len(classes))[(codes >= 0) & (weight > 0)]

    labels = labels_under(training)
    if not len(labels):
        raise ValueError("class_weight gives every class a weight of zero.")
    validation = None if validation_mask is None else labels_under(validating)
    if validation is not None and not len(validation):
        raise ValueError(
            "validation_mask covers no label of a training class with a weight above zero. "
            "Widen it, or leave it out."
        )
    return classes, labels, validation


def read_scoring_labels(
    graph: Graph, y: Any, label_mask: Any, sample_weight: Any, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows have a truth, its class number (-1 if unknown), and its weight."""
    values = as_label_array(y, graph)
    _check_orders(graph, label_mask=label_mask, sample_weight=sample_weight)
    if label_mask is not None:
        scored = _masked(values, label_mask, "label_mask")
    else:
        scored = ~pd.isna(values)
        if not _is_minus_one(classes).any():
            scored[scored] = ~_is_minus_one(values[scored])
    _refuse_unlabelled_part(graph, scored)
    if not scored.any():
        raise ValueError("There is no labelled row to score. Check y and label_mask.")
    truth = tidy(values[scored])
    if isinstance(truth[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y holds labels such as {truth[:1].tolist()[0]!r}, but the classes are "
            f"{classes.tolist()}. Give labels of the type that fit was given."
        )
    refuse_spelling_variants(truth, y, classes)
    return scored, _class_numbers(classes, truth), _read_weights(sample_weight, scored)[scored]


def as_label_array(y: Any, graph: Graph) -> np.ndarray:
    """One entry for each row in view; masked entries and blank text become None."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str) or sparse.issparse(y):
        raise ValueError(
            f"y must hold one label for each row, but it is a {type(y).__name__}. The call is "
            "fit(X, y, adjacency=A), with the labels themselves as y."
        )
    _check_orders(graph, y=y)
    values = y.tolist() if np.ma.is_masked(y) else as_native(y)  # Integers must not become floats.
    if is_polars(values) and len(values.shape) == 1:
        values = as_column(values)
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        plain = isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype.kind in "biuf"
        values = np.asarray(values if plain else values.astype(object))
    values = np.array(values, dtype=object) if isinstance(values, list) else np.asarray(values)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != len(graph):
        raise ValueError(
            f"Found inconsistent numbers of samples: y has {len(values)} entries, but X has "
            f"{len(graph)} rows. Give one for each row; mark the unknown with None or label_mask."
        )
    if values.dtype.kind in "OU":
        blank = find_gaps(values)
        values = np.where(blank, np.array(None), values) if blank.any() else values
    return values


def find_labelled(values: np.ndarray) -> np.ndarray:
    """Without a mask: None, NaN and NA are unlabelled, and so is -1 where that is unambiguous."""
    labelled = ~pd.isna(values)
    marked = np.zeros(len(values), dtype=bool)
    marked[labelled] = _is_minus_one(values[labelled])
    if not marked.any():
        return labelled
    others = set(pd.unique(values[labelled & ~marked]).tolist())
    if others == {1}:
        return labelled
    if others == {0, 1} or any(isinstance(other, int | float) and other < 0 for other in others):
        raise ValueError(
            "y holds -1 beside labels that make its meaning ambiguous. If -1 marks unlabelled "
            "rows, pass label_mask=(y != -1), or graph[y != -1], y[y != -1]. If it is a class, "
            "pass label_mask=np.ones(len(y), dtype=bool)."
        )
    return labelled & ~marked


def tidy(values: np.ndarray) -> np.ndarray:
    """Labels in their natural type, once the gaps that made them objects are gone."""
    if values.dtype != object or pd.api.types.infer_dtype(values) in ("string", "empty"):
        return values
    if any(isinstance(value, str) for value in values):
        raise ValueError("y mixes text and other labels. Convert them to one type.")
    return np.array(values.tolist())


def _check_orders(graph: Graph, **inputs: Any) -> None:
    for name, values in inputs.items():
        graph._check_order(row_names(values), name)


def _is_minus_one(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return np.array([isinstance(value, Number) and value == -1 for value in values], dtype=bool)
    return values == -1 if values.dtype.kind in "if" else np.zeros(len(values), dtype=bool)


def _masked(values: np.ndarray, mask: Any, name: str) -> np.ndarray:
    given = np.asarray(as_native(mask))
    if given.shape != values.shape or pd.isna(given).any() or not np.isin(given, (0, 1)).all():
        raise ValueError(
            f"{name} must hold True or False (or 1 or 0) for each of the {len(values)} rows; got "
            f"{given.dtype} values of shape {given.shape}. From row numbers, make one with "
            f"np.isin(np.arange({len(values)}), rows)."
        )
    covered = given.astype(bool)
    gaps = np.flatnonzero(covered)[pd.isna(values[covered])]
    if len(gaps):
        raise ValueError(
            f"{name} covers {len(gaps)} row(s) whose label is None, NaN or blank, first row "
            f"{gaps[0]}. Leave them out: {name}=mask & pd.notna(y)."
        )
    return covered


def _refuse_unlabelled_part(graph: Graph, labelled: np.ndarray) -> None:
    if len(graph) < graph.n_nodes and not labelled.all():
        raise ValueError(
            f"This part of a Graph holds {np.sum(~labelled)} unlabelled row(s), which a split "
            "would score although they have no truth. Pass the labelled rows only: "
            "graph[mask], y[mask]. The other nodes still take part through the graph. If -1 is "
            "a class and not a marker, add 1 to the labels or pass an all-true label_mask."
        )


def _read_weights(sample_weight: Any, used: np.ndarray) -> np.ndarray:
    if len(getattr(sample_weight, "shape", ())) > 1:
        raise ValueError(
            f"sample_weight has shape {sample_weight.shape}, but needs one entry a row. "
            "If this is the adjacency, pass it by name: adjacency=A."
        )
    weights = np.asarray(as_native(1 if sample_weight is None else sample_weight), dtype=float)
    if weights.ndim == 0:
        weights = np.full(len(used), weights)
    if weights.shape != used.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {len(used)} rows.")
    if not (np.isfinite(weights[used]) & (weights[used] >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative on the labelled rows.")
    if used.any() and not weights[used].any():
        raise ValueError("sample_weight is zero for every labelled row. Give some a weight.")
    return weights


def _find_classes(known: np.ndarray) -> np.ndarray:
    if not len(known):
        raise ValueError(
            "There is no label to train on: every row is unlabelled, of weight zero, outside "
            "label_mask or under validation_mask."
        )
    check_classification_targets(known)
    classes = np.unique(known)
    if len(classes) < 2:
        raise ValueError(
            f"The training labels hold only one class, {classes[0]}. Label at least "
            "one row of another class; if -1 is that class, pass label_mask."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, past the limit of {MAX_CLASSES:,}. Check that it "
            "is not an id or a quantity, or merge the rare classes."
        )
    return classes


def _class_numbers(classes: np.ndarray, values: np.ndarray) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    return np.array([numbers.get(value, -1) for value in values.tolist()], dtype=np.int64)
