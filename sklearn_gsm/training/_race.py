"""Train the candidates in turn. Each joins the blend, or is dropped as soon as it lags."""

from dataclasses import dataclass, field

import numpy as np

from sklearn_gsm.memory import Cells
from sklearn_gsm.training._labels import Fold, on_held_out
from sklearn_gsm.training._model import probabilities_of
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import best_share, fit_temperature, loss_of, mix, temper
from sklearn_gsm.training._trainer import Run, Trainer

# Smaller shares of the blend do not repay a network's time: when it arrives, and in the end.
_WORTH_TRAINING, _WORTH_KEEPING = 0.15, 0.05


@dataclass
class Candidate:
    """A recipe with a run, and all nodes' probabilities, for each fold so far."""

    recipe: Recipe
    runs: list[Run] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    temperature: float = 1.0
    share: float = 0.0

    def train(self, fold: Fold, trainer: Trainer, rival: float | None = None) -> None:
        self.runs.append(trainer.train(self.recipe, fold, rival))
        networks, rows = [self.runs[-1].network], np.arange(trainer.graph.n_nodes)
        self.probabilities.extend(probabilities_of(networks, self.recipe, trainer.graph, rows))

    def calibrated(self) -> np.ndarray:
        return temper(np.stack(self.probabilities), self.temperature)

    @property
    def cells(self) -> Cells | None:
        """Those that its first network reads, if it has the paper's paths."""
        memory = self.runs[0].network.memory
        return None if memory is None else memory.cells


def race(recipes: list[Recipe], folds: list[Fold], trainer: Trainer) -> list[Candidate]:
    """The candidates, with shares that sum to 1."""
    candidates = [Candidate(recipe) for recipe in recipes]
    blend = None
    for candidate in candidates:
        share = _earned_share(candidate, blend, folds, trainer)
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
    candidate: Candidate, blend: np.ndarray | None, folds: list[Fold], trainer: Trainer
) -> float:
    is_cheap, share = candidate.recipe.backbone == "ppr", 1.0
    for fold in folds:
        rival = None
        if blend is not None and not is_cheap and fold is folds[0]:
            rival = loss_of(*on_held_out(blend, [fold]))
        candidate.train(fold, trainer, rival)
        if is_cheap and fold is not folds[-1]:
            continue  # It can wait for all the evidence.
        done = folds[: len(candidate.runs)]
        predicted, labels = on_held_out(candidate.probabilities, done)
        candidate.temperature = fit_temperature(predicted, labels)
        if blend is not None:
            calibrated = temper(predicted, candidate.temperature)
            share = best_share(on_held_out(blend, done)[0], calibrated, labels, trainer.rng)
        if share < _WORTH_TRAINING or (candidate.runs[-1].gave_up and len(folds) > 1):
            return 0.0
    return share
