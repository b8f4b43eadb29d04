"""What a search found, and its description for users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from skorch.history import History

from sklearn_gsm.memory import Cells
from sklearn_gsm.training._model import Model


@dataclass
class Outcome:
    """The model, every node's probabilities, and the record of how they came about."""

    model: Model
    probabilities: np.ndarray
    history: History
    table: list[dict[str, Any]]
    cells: Cells | None
    gate: np.ndarray | None

    def choices(self) -> dict[str, Any]:
        """A gain is NaN where one of its two sides was not trained."""
        accuracy = {row["candidate"]: row["accuracy"] for row in self.table}
        diffused = self.model.descriptors.get("diffused")
        leader = self.model.members[0].recipe
        along_ppr = diffused is not None and leader.backbone == "ppr"
        return {
            "propagation": None if diffused is None else diffused.propagation,
            "direction": diffused.direction if diffused and along_ppr else leader.direction,
            "edge_gain": accuracy["blend"] - accuracy.get("no edges", np.nan),
            "memory_gain": accuracy.get("blend with votes", np.nan) - accuracy["blend"],
        }

    def memory(self, ids: np.ndarray) -> Bunch | None:
        if self.cells is None:
            return None
        votes, paths = self.model.votes, ["local", *self.model.members[0].recipe.paths]
        return Bunch(
            medoids=ids[self.cells.centers],
            members=np.split(ids[self.cells.nodes], self.cells.offsets[1:-1]),
            votes=None if votes is None else votes.tallies.copy(),
            vote_share=0.0 if votes is None else votes.share,
            gate=None if self.gate is None else dict(zip(paths, self.gate.tolist(), strict=True)),
        )
