"""What a fit has found, for its user."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor

from sklearn_gsm.memory import Cells, VoteTable, by_cell
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.selection._folds import EvaluationRows
from sklearn_gsm.selection._model import Member, Model
from sklearn_gsm.targets import mean_squared_error

_NEGLIGIBLE_ERROR = 1e-3


def tabulate(
    members: list[Member], blended: Tensor, voted: Tensor | None, rows: EvaluationRows
) -> list[dict[str, Any]]:
    """The rows of ``candidates_``. A dropped candidate's rest on the folds that it finished."""
    target = rows.folds[0].train.target

    def row(name: str, by_fold: Tensor, share: float = np.nan, epochs: int = 0) -> dict[str, Any]:
        predictions, labels = rows.held_out(by_fold)
        return {
            "candidate": name,
            **target.metrics(predictions.numpy(), labels),
            target.error_name: mean_squared_error(predictions, labels),
            "edge_gain": np.nan,
            "share": share,
            "epochs": epochs,
            "n_held_out": len(labels),
        }

    table = []
    edgeless = [each.evaluated(target) for each in members if each.candidate.uses_edges is False]
    for member in members:
        candidate, n_folds = member.candidate, len(member.states)
        epochs = sum(map(candidate.n_epochs, member.states))
        table.append(row(candidate.name, member.evaluated(target), member.share, epochs))
        if edgeless and candidate.uses_edges:
            without = min(mean_squared_error(*rows.held_out(each[:n_folds])) for each in edgeless)
            table[-1]["edge_gain"] = _gain(table[-1][target.error_name], without)
    table.append(row("blend", blended))
    return table if voted is None else [*table, row("blend with votes", voted)]


def describe_choices(model: Model, table: list[dict[str, Any]]) -> dict[str, Any]:
    """The entries of ``choices_``. A gain is NaN where one of its two sides was not fitted."""
    errors = {row["candidate"]: row[model.target.error_name] for row in table}
    gains = [row["edge_gain"] for row in table if not np.isnan(row["edge_gain"])]
    network = model.leading_network[0]
    descriptors = {} if model.propagation is None else model.propagation.descriptors
    descriptor = descriptors.get("own" if network.uses_edges is False else network.inputs)
    return {
        "propagation": None if descriptor is None else descriptor.propagation,
        "direction": network.config.direction if descriptor is None else descriptor.direction,
        "edge_gain": max(gains, default=np.nan),
        "memory_gain": _gain(errors.get("blend with votes", np.nan), errors["blend"]),
    }


def _gain(error: float, error_without: float) -> float:
    """The share of the squared error that is removed. Errors near zero count as equal."""
    return (error_without - error) / max(error_without, _NEGLIGIBLE_ERROR)


@dataclass
class CellUsage:
    """The cells, how many nodes read each one most, and the mean gate of the paper's paths."""

    cells: Cells
    n_nodes: np.ndarray
    gate: dict[str, float] | None

    @classmethod
    def of(cls, cells: Cells, table: VoteTable | None, model: Model, graph: PreparedGraph) -> Self:
        """Count by the votes if there are any, and otherwise by the leading network."""
        (network, state), gate = model.leading_network, None
        if state.cells is not None:
            gates, matches = network.read_memory(
                state, graph, np.arange(graph.n_nodes), model.target
            )
            gate = dict(zip(["local", *network.config.paths], gates.mean(0).tolist(), strict=True))
        favourites = (matches if table is None else by_cell(table.matches)).argmax(1).cpu().numpy()
        shares = np.bincount(favourites, minlength=len(cells.centers)) / len(favourites)
        return cls(cells, np.rint(shares * graph.n_nodes).astype(int), gate)
