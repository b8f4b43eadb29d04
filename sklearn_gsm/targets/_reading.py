"""Read labels, masks and weights. Values outside the masks are never looked at."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing import find_gaps
from sklearn_gsm.targets._base import Target, is_blank
from sklearn_gsm.targets._classes import Classes
from sklearn_gsm.targets._labels import Labels
from sklearn_gsm.targets._multilabel import MultiLabel
from sklearn_gsm.targets._numbers import Numbers
from sklearn_gsm.utils import as_column, as_frame, as_native, check_memory, is_polars, row_names

# The first kind that suits the estimator and accepts y reads it.
TARGETS: list[type[Target]] = [Classes, MultiLabel, Numbers]


def read_training_labels(
    graph: Graph,
    y: Any,
    estimator_type: str,
    *,
    label_mask: Any = None,
    validation_mask: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
) -> tuple[Labels, Labels | None]:
    """The training labels and the validation labels, with the target fitted to the former."""
    if len(np.unique(graph.rows)) < len(graph):
        raise ValueError("Some nodes are selected twice. Select each once and use sample_weight.")
    values = as_label_array(y, graph)
    kind = next(k for k in TARGETS if k.estimator_type == estimator_type and k.accepts(values))
    values = kind.check_shape(values)
    _check_orders(
        graph, label_mask=label_mask, validation_mask=validation_mask, sample_weight=sample_weight
    )
    training, validating = _find_rows(graph, values, kind, label_mask, validation_mask)
    weights = _read_weights(sample_weight, training | validating)
    training = training & (weights > 0)
    if not training.any():
        raise ValueError(
            "There is no label to train on: every row is unlabelled, of weight zero, outside "
            "label_mask or under validation_mask."
        )
    target = kind.fit(values[training], weights[training], y)
    training_codes = target.encode(values[training], y)

    def weighted(mask: np.ndarray, codes: np.ndarray) -> Labels:
        weight = weights[mask] * target.weigh(codes, class_weight, training_codes)
        return Labels(graph.rows[mask], codes, weight, target)[weight > 0]

    if not len(labels := weighted(training, training_codes)):
        raise ValueError("class_weight gives every class a weight of zero.")
    if validation_mask is None:
        return labels, None
    if not len(validation := weighted(validating, target.encode(values[validating], y))):
        raise ValueError(
            "validation_mask covers no label that could be predicted and has a weight above zero. "
            "Widen it, or leave it out."
        )
    return labels, validation


def read_scoring_labels(
    graph: Graph, y: Any, target: Target, label_mask: Any = None, sample_weight: Any = None
) -> Labels:
    """The labels to score. Their ``rows`` are positions among the rows in view."""
    values = target.check_shape(as_label_array(y, graph))
    _check_orders(graph, label_mask=label_mask, sample_weight=sample_weight)
    is_masked = label_mask is not None
    scored = _masked(values, label_mask, "label_mask") if is_masked else target.find_scored(values)
    _refuse_unlabelled(graph, values, scored)
    if not scored.any():
        raise ValueError("There is no labelled row to score. Check y and label_mask.")
    weights = _read_weights(sample_weight, scored)[scored]
    return Labels(np.flatnonzero(scored), target.encode(values[scored], y), weights, target)


def as_label_array(y: Any, graph: Graph) -> np.ndarray:
    """An entry or a row for each row in view. Masked entries and blank text become None."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str) or (graph.adjacency is None and _is_adjacency(y)):
        raise ValueError(
            f"y must hold the labels of each row, but it is a {type(y).__name__}. The call is "
            "fit(X, y, adjacency=A), with the labels themselves as y."
        )
    _check_orders(graph, y=y)
    values = _to_numpy(y)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"y should be a 1d array, or a table with a column for each target; got the shape "
            f"{values.shape}."
        )
    if len(values) != len(graph):
        raise ValueError(
            f"Found inconsistent numbers of samples: y has {len(values)} entries, but X has "
            f"{len(graph)} rows. Give one for each row; mark the unknown with None or label_mask."
        )
    if values.dtype.kind in "OU":
        blank = find_gaps(values)
        values = np.where(blank, np.array(None), values) if blank.any() else values
    return values


def _to_numpy(y: Any) -> np.ndarray:
    values = y.tolist() if np.ma.is_masked(y) else as_native(y)  # Integers must not become floats.
    if sparse.issparse(values):
        check_memory(np.prod(values.shape, dtype=float), "y", "Drop its rarest columns.")
        return values.toarray()
    if is_polars(values):
        values = as_column(values) if len(values.shape) == 1 else as_frame(values)
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        plain = isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype.kind in "biuf"
        values = values if plain else values.astype(object)
    return (
        np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
    )


def _is_adjacency(y: Any) -> bool:
    """Whether y looks like the edges in ``fit(X, A, y)``: square, and sparse or symmetric."""
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or not 10 < shape[0] == shape[1]:
        return False
    return sparse.issparse(y := as_native(y)) or pd.DataFrame(np.asarray(y)).equals(
        pd.DataFrame(np.asarray(y).T)
    )


def _find_rows(
    graph: Graph, values: np.ndarray, kind: type[Target], label_mask: Any, validation_mask: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the rows that train, and of those that validate."""
    validating = np.zeros(len(graph), dtype=bool)
    if validation_mask is not None:
        validating = _masked(values, validation_mask, "validation_mask")
    training = ~validating
    if label_mask is None:
        training[training] = kind.find_labelled(values[training])
    else:
        training &= _masked(values, label_mask, "label_mask")
    _refuse_unlabelled(graph, values, training | validating)
    if len(leaked := np.setdiff1d(graph.label_sources, graph.rows[training])):
        raise ValueError(
            f"A supervised NodeTransformer has learnt from {len(leaked)} label(s) that do not "
            "train here, so scores on those rows would be too high. Masks do not reach it. Fit "
            "both on the training rows only, graph[mask], y[mask], best in one Pipeline."
        )
    return training, validating


def _check_orders(graph: Graph, **inputs: Any) -> None:
    for name, values in inputs.items():
        graph._check_order(row_names(values), name)


def _masked(values: np.ndarray, mask: Any, name: str) -> np.ndarray:
    given = np.asarray(as_native(mask))
    if given.shape != (len(values),) or pd.isna(given).any() or not np.isin(given, (0, 1)).all():
        raise ValueError(
            f"{name} must hold True or False (or 1 or 0) for each of the {len(values)} rows; got "
            f"{given.dtype} values of shape {given.shape}. From row numbers, make one with "
            f"np.isin(np.arange({len(values)}), rows)."
        )
    covered = given.astype(bool)
    gaps = np.flatnonzero(covered)[is_blank(values[covered])]
    if len(gaps):
        raise ValueError(
            f"{name} covers {len(gaps)} row(s) whose label is None, NaN or blank, first row "
            f"{gaps[0]}. Leave them out: {name}=mask & pd.notna(y)."
        )
    return covered


def _refuse_unlabelled(graph: Graph, values: np.ndarray, labelled: np.ndarray) -> None:
    """Refuse rows that are labelled in part, and unlabelled rows in a part of a graph."""
    if values.ndim == 2 and len(
        partial := np.flatnonzero(labelled)[pd.isna(values[labelled]).any(axis=1)]
    ):
        raise ValueError(
            f"{len(partial)} row(s) of y are partly blank, first row {partial[0]}. A row must "
            "have a value in every column, or in none. Leave those rows out or blank them wholly, "
            "fill in the missing values, or fit a model for each column."
        )
    if len(graph) < graph.n_nodes and not labelled.all():
        raise ValueError(
            f"This part of a Graph holds {np.sum(~labelled)} unlabelled row(s), which a split "
            "would score although they have no truth. Pass the labelled rows only: "
            "graph[mask], y[mask]. The other nodes still take part through the graph."
            + " If -1 is a class and no marker, add 1 to the labels or pass an all-true label_mask."
            * bool(values.ndim == 1 and (values[~labelled & ~is_blank(values)] == -1).any())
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
