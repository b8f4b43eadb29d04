"""What a fit has found, for its user."""

from typing import Any

import numpy as np
from torch import Tensor

from sklearn_gsm.candidates import Candidate
from sklearn_gsm.selection._folds import EvaluationRows
from sklearn_gsm.selection._model import Member, Model
from sklearn_gsm.targets import Labels, mean_squared_error

_NEGLIGIBLE_ERROR = 1e-3
WITHOUT_LABELS = "blend without stored labels"


def tabulate(
    members: list[Member], skipped: list[Candidate], blends: dict[str, Tensor], rows: EvaluationRows
) -> list[dict[str, Any]]:
    """The rows of ``candidates_``. A dropped candidate's rest on the folds that it finished."""
    target = rows.folds[0].train.target

    def row(name: str, by_fold: Tensor, share: float = np.nan, epochs: int = 0) -> dict[str, Any]:
        predictions, labels = rows.held_out(by_fold)
        others = {"edge_gain": np.nan, "share": share, "epochs": epochs, "n_held_out": len(labels)}
        return describe_candidate(name, predictions, labels) | others | {"skipped": False}

    table = []
    edgeless = [each.evaluated(target) for each in members if each.candidate.uses_edges is False]
    for member in members:
        candidate, n_folds = member.candidate, len(member.states)
        epochs = sum(map(candidate.n_epochs, member.states))
        table.append(row(candidate.name, member.evaluated(target), member.share, epochs))
        if edgeless and candidate.uses_edges:
            without = min(row("", each[:n_folds])[target.error_name] for each in edgeless)
            table[-1]["edge_gain"] = _gain(table[-1][target.error_name], without)
    blank = dict.fromkeys(table[0], np.nan) | {"share": 0.0, "epochs": 0, "n_held_out": 0}
    table += [blank | {"candidate": each.name, "skipped": True} for each in skipped]
    return [*table, *(row(name, blended) for name, blended in blends.items())]


def describe_candidate(name: str, predictions: Tensor, labels: Labels) -> dict[str, Any]:
    """The name and the measures of predictions for held-out labels, once they are calibrated."""
    target = labels.target
    scores = target.inverse_link(predictions)
    calibrated = target.temper(scores, target.fit_temperature(scores, labels))
    error = {target.error_name: mean_squared_error(calibrated, labels)}
    return {"candidate": name, **target.metrics(calibrated.numpy(), labels), **error}


def describe_choices(model: Model, table: list[dict[str, Any]]) -> dict[str, Any]:
    """The entries of ``choices_``. A gain is NaN where one of its two sides was not fitted."""
    errors = {row["candidate"]: row[model.target.error_name] for row in table}
    gains = [row["edge_gain"] for row in table if not np.isnan(row["edge_gain"])]
    blends = [
        errors[name] for name in (WITHOUT_LABELS, "blend", "blend with votes") if name in errors
    ]
    network = model.leading_network[0]
    descriptors = {} if model.propagation is None else model.propagation.descriptors
    descriptor = descriptors.get("own" if network.uses_edges is False else network.inputs)
    return {
        "propagation": None if descriptor is None else descriptor.propagation,
        "direction": network.config.direction if descriptor is None else descriptor.direction,
        "edge_gain": max(gains, default=np.nan),
        "memory_gain": _gain(blends[-1], blends[0]) if len(blends) > 1 else np.nan,
    }


def _gain(error: float, error_without: float) -> float:
    """The share of the squared error that is removed. Errors near zero count as equal."""
    return (error_without - error) / max(error_without, _NEGLIGIBLE_ERROR)
