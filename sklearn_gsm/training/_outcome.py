"""What a search found, and its description for users."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from skorch.history import History

from sklearn_gsm.memory import Cells
from sklearn_gsm.nn import GraphMemory
from sklearn_gsm.training._labels import Panel
from sklearn_gsm.training._model import Model
from sklearn_gsm.training._race import Candidate
from sklearn_gsm.training._scoring import accuracy_of, auc_of, loss_of
from sklearn_gsm.training._votes import Ballot, by_cell

_NEGLIGIBLE_ERROR = 1e-3


def tabulate(
    candidates: list[Candidate], blend: np.ndarray, voted: np.ndarray | None, panel: Panel
) -> list[dict[str, Any]]:
    """Held-out scores. A dropped candidate's rest on the folds that it finished."""

    def row(name: str, by_fold: Any, share: float = np.nan, epochs: int = 0) -> dict[str, Any]:
        predicted, labels = panel.held_out(by_fold)
        return {
            "candidate": name,
            "accuracy": accuracy_of(predicted, labels) if len(labels) else np.nan,
            **({"auc": auc_of(predicted, labels)} if labels.n_classes == 2 else {}),
            "brier": loss_of(predicted, labels) if len(labels) else np.nan,
            "edge_gain": np.nan,
            "share": share,
            "epochs": epochs,
            "n_held_out": len(labels),
        }

    table, edgeless = [], [c for c in candidates if not c.recipe.uses_edges]
    for candidate in candidates:
        epochs = sum(len(run.history) for run in candidate.runs)
        table.append(row(candidate.recipe.name, candidate.probabilities, candidate.share, epochs))
        # Self-training gains in its own right, so it says nothing about the edges.
        if edgeless and candidate.recipe.uses_edges and not candidate.recipe.self_training:
            without = [row("", c.probabilities[: len(candidate.runs)]) for c in edgeless]
            table[-1]["edge_gain"] = _gain(table[-1]["brier"], min(r["brier"] for r in without))
    return [
        *table,
        row("blend", blend),
        *([] if voted is None else [row("blend with votes", voted)]),
    ]


def _gain(error: float, error_without: float) -> float:
    """The share of the squared error that is removed. Errors near zero count as equal."""
    return (error_without - error) / max(error_without, _NEGLIGIBLE_ERROR)


@dataclass
class Usage:
    """How many nodes read each cell most, and the mean gate of the paper's paths."""

    cells: Cells
    n_nodes: np.ndarray
    gate: dict[str, float] | None

    @classmethod
    def of(
        cls, cells: Cells, ballot: Ballot | None, memory: GraphMemory | None, n_nodes: int
    ) -> Self:
        """``memory`` has just been read by all nodes."""
        gate = None
        if memory is not None:
            gate = dict(zip(["local", *memory.paths], memory.gate.mean(0).tolist(), strict=True))
        if ballot is not None:
            favourites = by_cell(ballot.matches).argmax(axis=1)
        else:
            assert memory is not None
            favourites = memory.similarity.argmax(1).cpu().numpy()
        shares = np.bincount(favourites, minlength=len(cells.centers)) / len(favourites)
        return cls(cells, np.rint(shares * n_nodes).astype(int), gate)


@dataclass
class Outcome:
    """The model, every node's probabilities, and the record of how they came about."""

    model: Model
    probabilities: np.ndarray
    history: History
    table: list[dict[str, Any]]
    usage: Usage | None

    def choices(self) -> dict[str, Any]:
        """A gain is NaN where one of its two sides was not trained."""
        errors = {row["candidate"]: row["brier"] for row in self.table}
        gains = [row["edge_gain"] for row in self.table if not np.isnan(row["edge_gain"])]
        leader = self.model.members[0].recipe
        descriptors = self.model.description.descriptors if self.model.description else {}
        descriptor = descriptors.get(leader.inputs if leader.uses_edges else "own")
        return {
            "propagation": None if descriptor is None else descriptor.propagation,
            "direction": leader.direction if descriptor is None else descriptor.direction,
            "edge_gain": max(gains, default=np.nan),
            "memory_gain": _gain(errors.get("blend with votes", np.nan), errors["blend"]),
        }
