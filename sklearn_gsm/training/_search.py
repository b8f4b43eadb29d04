"""From a prepared graph and labels to a model: race the candidates, blend them, add the votes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_gsm.memory import Cells
from sklearn_gsm.training._labels import Fold, Labels, join, make_folds
from sklearn_gsm.training._model import Member, Model, Weights, probabilities_of
from sklearn_gsm.training._outcome import Outcome
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._probe import Probe, choose_descriptors
from sklearn_gsm.training._recipes import Recipe, Settings, Situation, plan
from sklearn_gsm.training._scoring import (
    accuracy_of,
    best_share,
    fit_temperature,
    loss_of,
    mix,
    temper,
)
from sklearn_gsm.training._trainer import Trained, Trainer
from sklearn_gsm.training._votes import Votes, cell_keys, match, product, tally

_WORTH_KEEPING = 0.15  # A smaller share of the blend does not repay a network's time.
_MAX_VOTE_SHARE = 0.9
_INSISTED_VOTE_SHARE = 0.05


@dataclass
class Candidate:
    """A recipe with its networks so far, and their probabilities by fold, node and class."""

    recipe: Recipe
    trained: list[Trained] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    temperature: float = 1.0
    share: float = 0.0

    def calibrated(self) -> np.ndarray:
        return temper(np.stack(self.probabilities), self.temperature)


class Search:
    """One fit."""

    def __init__(
        self,
        graph: PreparedGraph,
        labels: Labels,
        validation: Labels | None,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.labels, self.settings, self.rng = graph, labels, settings, rng
        self.trainer = Trainer(graph, settings, rng)
        self.model = Model(labels.n_classes, None, {}, [], None, 1.0)
        self.votes = "votes" in settings.memory_paths
        self.everything = Fold(labels, labels[:0])
        self.refits = validation is None and settings.backbone != "auto"
        if validation is not None:
            self.folds = [Fold(labels, validation)]
        elif self.refits and settings.given.get("patience", 0) is None and not self.votes:
            self.folds = [self.everything]  # Nothing is left to decide.
        else:
            self.folds = make_folds(labels, rng)[: 1 if self.refits else None]
        self.held_out = join([fold.held_out for fold in self.folds])
        self.table: list[dict[str, Any]] = []

    def run(self, probe: Probe) -> Outcome:
        recipes = plan(self.settings, self._survey(probe))
        if not len(self.held_out):
            # Nothing can be compared, so take the likeliest.
            recipes = [recipe for recipe in recipes if recipe.name == "ppr"] or recipes[:1]
        cells = None
        if self.votes and not recipes[0].paths:
            cells = self.trainer.cut_cells("diffused", self._n_voting_cells())
            keys = self._open_cells(cells)

        candidates, blend = self._race(recipes)
        leader = max(candidates, key=lambda candidate: candidate.share)
        if leader.recipe.paths:
            cells = self._cells_of(leader)
            keys = self._open_cells(cells) if self.votes else None
        vote_share = self._calibrate(blend)

        folds = self.folds
        if self.refits and len(self.held_out):
            folds, blend = [self.everything], self._refit(leader)
            if leader.recipe.paths:
                cells = self._cells_of(leader)
                keys = self._open_cells(cells) if self.votes else None
        if self.votes:
            self.model.votes = Votes(keys, self._tallies(blend, folds).mean(axis=0), vote_share)
        self.model.members = [
            Member(c.recipe, [Weights.of(t.network) for t in c.trained], c.temperature, c.share)
            for c in sorted(candidates, key=lambda candidate: -candidate.share)
            if c.share > 0
        ]
        rows = np.arange(self.graph.n_nodes)
        probabilities = self.model.finish(blend.mean(axis=0), self.graph, rows)
        memory = leader.trained[0].network.memory
        gate = None if memory is None else memory.gate.mean(0).cpu().numpy()
        return Outcome(
            self.model, probabilities, leader.trained[0].history, self.table, cells, gate
        )

    def _survey(self, probe: Probe) -> Situation:
        """Describe the nodes, if any part of the model reads descriptors."""
        graph, model, direction = self.graph, self.model, "out"
        if self.votes or self.settings.backbone in ("auto", "ppr", "directed"):
            model.reduction, model.descriptors, direction = choose_descriptors(
                graph, probe, len(self.labels), self.rng
            )
            graph.describe(model.reduction, model.descriptors)
        return Situation(
            n_nodes=graph.n_nodes,
            n_edges=graph.adjacency.nnz,
            n_labels=len(self.labels),
            is_directed=graph.is_directed,
            is_table=graph.n_linked is not None,
            direction=direction,
            uses_edges=not model.descriptors or model.descriptors["diffused"].direction is not None,
        )

    def _race(self, recipes: list[Recipe]) -> tuple[list[Candidate], np.ndarray]:
        """Each candidate joins the blend of the earlier ones, or is dropped as soon as it lags."""
        candidates = [Candidate(recipe) for recipe in recipes]
        blend = None
        for candidate in candidates:
            share = self._try(candidate, blend)
            for earlier in candidates:
                earlier.share *= 1 - share
            candidate.share = share
            if share > 0:
                addition = candidate.calibrated()
                blend = addition if blend is None else mix(blend, addition, share)
        # Early members may have been all but displaced by later ones.
        kept = [candidate for candidate in candidates if candidate.share >= _WORTH_KEEPING / 3]
        total = sum(candidate.share for candidate in kept)
        for candidate in candidates:
            candidate.share = (
                candidate.share / total if candidate.share >= _WORTH_KEEPING / 3 else 0
            )
            epochs = sum(len(trained.history) for trained in candidate.trained)
            self._report(candidate.recipe.name, candidate.probabilities, candidate.share, epochs)
        return candidates, np.sum([c.share * c.calibrated() for c in kept], axis=0)

    def _try(self, candidate: Candidate, blend: np.ndarray | None) -> float:
        """Train it fold by fold, and return the share of the blend that it deserves."""
        is_cheap = candidate.recipe.backbone == "ppr"
        for number, fold in enumerate(self.folds):
            rival = None
            if blend is not None and not is_cheap and number == 0:
                rival = loss_of(blend[0][fold.held_out.rows], fold.held_out)
            trained = self._train(candidate, candidate.recipe, fold, rival)
            if is_cheap and number < len(self.folds) - 1:
                continue
            predicted, labels = self._on_held_out(candidate.probabilities)
            candidate.temperature = fit_temperature(predicted, labels)
            share = 1.0
            if blend is not None:
                calibrated = temper(predicted, candidate.temperature)
                share = best_share(
                    self._on_held_out(blend[: number + 1])[0], calibrated, labels, self.rng
                )
            if share < _WORTH_KEEPING or (trained.gave_up and len(self.folds) > 1):
                return 0.0
        return share

    def _train(
        self, candidate: Candidate, recipe: Recipe, fold: Fold, rival: float | None = None
    ) -> Trained:
        trained = self.trainer.train(recipe, fold, rival)
        rows = np.arange(self.graph.n_nodes)
        candidate.trained.append(trained)
        candidate.probabilities.extend(
            probabilities_of([trained.network], recipe, self.graph, rows)
        )
        return trained

    def _refit(self, candidate: Candidate) -> np.ndarray:
        """Train again on all labels, for as long as was best with some held out."""
        recipe = candidate.recipe
        if recipe.patience is not None:
            recipe = replace(recipe, max_epochs=candidate.trained[0].kept_epoch)
        candidate.trained, candidate.probabilities = [], []
        self._train(candidate, recipe, self.everything)
        return candidate.calibrated()

    def _calibrate(self, blend: np.ndarray) -> float:
        """Set the model's temperature, and return the share of the votes."""
        predicted, labels = self._on_held_out(blend)
        self._report("blend", blend)
        share = 0.0
        if self.votes:
            assert self.trainer.matches is not None
            tallies = self._tallies(blend, self.folds)
            votes = np.stack([product(self.trainer.matches, fold) for fold in tallies])
            if len(labels):
                share = best_share(predicted, self._on_held_out(votes)[0], labels, self.rng)
            lowest = _INSISTED_VOTE_SHARE * self.settings.insists_on_memory
            share = float(np.clip(share, lowest, _MAX_VOTE_SHARE))
            blend = mix(blend, votes, share)
            self._report("blend with votes", blend, share)
        self.model.temperature = fit_temperature(*self._on_held_out(blend))
        return share

    def _n_voting_cells(self) -> int:
        return int(np.clip(np.sqrt(self.graph.n_nodes), 2 * self.labels.n_classes, 256))

    def _open_cells(self, cells: Cells) -> np.ndarray:
        """Match every node to the cells, and return their keys."""
        vectors = self.graph.inputs["diffused"]
        keys = cell_keys(vectors, cells.centers, self.settings.n_neighbors)
        self.trainer.matches = match(vectors, keys)
        return keys

    def _cells_of(self, candidate: Candidate) -> Any:
        memory: Any = candidate.trained[0].network.memory
        return memory.cells

    def _tallies(self, blend: np.ndarray, folds: list[Fold]) -> np.ndarray:
        """For each fold apart, so that no held-out label votes for itself."""
        matches: Any = self.trainer.matches
        return np.stack(
            [tally(matches, p, fold.train) for p, fold in zip(blend, folds, strict=True)]
        )

    def _on_held_out(self, by_fold: Any) -> tuple[np.ndarray, Labels]:
        """Each fold's predictions for the labels that it held out, and those labels."""
        labels = [fold.held_out for fold in self.folds[: len(by_fold)]]
        parts = [predicted[held.rows] for predicted, held in zip(by_fold, labels, strict=True)]
        return np.concatenate(parts), join(labels)

    def _report(self, name: str, by_fold: Any, share: float = np.nan, epochs: int = 0) -> None:
        predicted, labels = self._on_held_out(by_fold)
        self.table.append(
            {
                "candidate": name,
                "accuracy": accuracy_of(predicted, labels) if len(labels) else np.nan,
                "brier": loss_of(predicted, labels) if len(labels) else np.nan,
                "share": float(share),
                "epochs": epochs,
                "n_held_out": len(labels),
            }
        )
