"""Train the candidates in turn. Each joins the blend, or is dropped as soon as it lags."""

from dataclasses import dataclass, field

import numpy as np
import torch

from sklearn_gsm.memory import Cells
from sklearn_gsm.training._labels import Fold, Panel
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import best_share, fit_temperature, loss_of, mix, temper
from sklearn_gsm.training._trainer import Run, Trainer

# Smaller shares of the blend do not repay a network's time: when it arrives, and in the end.
_WORTH_TRAINING, _WORTH_KEEPING = 0.15, 0.05


@dataclass
class Candidate:
    """A recipe with a run, and the panel's probabilities, for each fold so far."""

    recipe: Recipe
    runs: list[Run] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    temperature: float = 1.0
    share: float = 0.0

    def train(self, fold: Fold, panel: Panel, trainer: Trainer, rival: float | None = None) -> None:
        self.runs.append(run := trainer.train(self.recipe, fold, rival))
        with torch.no_grad():
            scores = run.network(trainer.graph.network_input(self.recipe, panel.rows))
        self.probabilities.append(trainer.team.agree(scores.softmax(1).cpu().numpy()))

    def calibrated(self) -> np.ndarray:
        return temper(np.stack(self.probabilities), self.temperature)

    @property
    def cells(self) -> Cells | None:
        """Those that its first network reads, if it has the paper's paths."""
        memory = self.runs[0].network.memory
        return None if memory is None else memory.cells


def race(recipes: list[Recipe], panel: Panel, trainer: Trainer) -> list[Candidate]:
    """The candidates, with shares that sum to 1."""
    candidates = [Candidate(recipe) for recipe in recipes]
    blend = None
    for candidate in candidates:
        share = _earned_share(candidate, blend, panel, trainer)
        for other in candidates:
            other.share = share if other is candidate else other.share * (1 - share)
        if share > 0:
            addition = candidate.calibrated()
            blend = addition if blend is None else mix(blend, addition, share)
    shares = np.array([c.share * (c.share >= _WORTH_KEEPING) for c in candidates])
    for candidate, share in zip(candidates, (shares / shares.sum()).tolist(), strict=True):
        candidate.share = share
    return candidates


def _earned_share(
    candidate: Candidate, blend: np.ndarray | None, panel: Panel, trainer: Trainer
) -> float:
    is_cheap, share, folds = candidate.recipe.backbone == "ppr", 1.0, panel.folds
    for fold in folds:
        rival = None
        if blend is not None and not is_cheap and fold is folds[0]:
            rival = trainer.team.agree(loss_of(*panel.held_out(blend[:1])))
        candidate.train(fold, panel, trainer, rival)
        if is_cheap and fold is not folds[-1]:
            continue  # It can wait for all the evidence.
        predicted, labels = panel.held_out(candidate.probabilities)
        candidate.temperature = fit_temperature(predicted, labels)
        if blend is not None:
            calibrated = temper(predicted, candidate.temperature)
            base = panel.held_out(blend[: len(candidate.runs)])[0]
            share = trainer.team.agree(best_share(base, calibrated, labels, trainer.rng))
        if share < _WORTH_TRAINING or (candidate.runs[-1].gave_up and len(folds) > 1):
            return 0.0
    return share
