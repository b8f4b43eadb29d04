"""The memory of labelled ego-graphs as a candidate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from sklearn_gsm.candidates._base import Candidate, Problem
from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.memory import COLUMNS, LabelledMemory, MemoryWriter, summarize
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold, Target
from sklearn_gsm.utils import saved


@saved("memory candidate", unsaved="writer")
@dataclass
class MemoryCandidate(Candidate):
    """The path "labels". Its states are ``LabelledMemory`` objects."""

    writer: MemoryWriter | None = None

    @property
    def name(self) -> str:
        return "labelled memory"

    @property
    def inputs(self) -> str:
        return "diffused"

    @property
    def reads_other_nodes(self) -> bool:
        return False

    @property
    def reads_labels(self) -> bool:
        return True

    @property
    def merges_folds(self) -> bool:
        return True

    def fit(self, problem: Problem, fold: Fold, rival_error: float | None) -> LabelledMemory:
        """A solution that has not converged shows in the held-out errors, and loses its share."""
        if self.writer is None:
            self.writer = MemoryWriter(
                problem.graph, problem.labels, problem.parameters, problem.trainer.rng
            )
        return self.writer.write(fold.train)[0]

    def finalize(self, problem: Problem, states: list[Any]) -> list[Any]:
        """One memory of all the labels, unless that does not converge."""
        assert self.writer is not None
        memory, has_converged = self.writer.write(problem.labels)
        return [memory] if has_converged else states

    def refit(self, problem: Problem, fold: Fold, state: LabelledMemory) -> LabelledMemory:
        return self.finalize(problem, [state])[0]

    def predict(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Iterator[Tensor]:
        summaries, columns = (
            summarize(states[0].summary, graph, rows),
            graph.feature_rows(rows) if COLUMNS in states[0].slopes else None,
        )
        for memory in states:
            structure = graph.to_tensor(memory.read_structure(graph, rows))
            yield target.least_squares_scores(
                structure + memory.read_features(summaries, columns, graph)
            )

    def trace(
        self, states: Sequence[Any], path: FeaturePath, rows: np.ndarray, target: Target
    ) -> Callable[[], Iterable[Tensor]]:
        graph, features = path.graph, partial(path.vectors, "features")
        structures = [graph.to_tensor(memory.read_structure(graph, rows)) for memory in states]
        diffused, columns = path.vectors("diffused", rows), features(rows)

        def scores() -> Iterator[Tensor]:
            summaries = summarize(states[0].summary, graph, rows, diffused.to_dense(), features)
            for memory, structure in zip(states, structures, strict=True):
                yield target.least_squares_scores(
                    structure + memory.read_features(summaries, columns, graph)
                )

        return scores
