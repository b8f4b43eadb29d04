"""What every candidate provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from torch import Tensor

from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.memory import Cells, choose_medoids, cut_cells, sample_for_medoids
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold, Labels, Target
from sklearn_gsm.training import Trainer
from sklearn_gsm.utils import thresholds


@dataclass
class Problem:
    """What the candidates of one fit share.

    Attributes
    ----------
    graph : PreparedGraph
    labels : Labels
        All the training labels. They are here for their number and their target: a candidate
        learns only from the fold that it is given.
    parameters : Bunch
        The estimator's parameters, as ``read_parameters`` returns them.
    trainer : Trainer
        It also holds the fit's random generator and its processes.
    direction : {"out", "in", "both"}
        The direction in which the probe found the edges most useful.
    edges_help : bool
        Whether the probe did better with the edges than without.
    """

    graph: PreparedGraph
    labels: Labels
    parameters: Bunch
    trainer: Trainer
    direction: str = "out"
    edges_help: bool = False

    @property
    def target(self) -> Target:
        """The kind of y."""
        return self.labels.target

    @property
    def n_labels(self) -> int:
        """The effective number of labels, which unequal weights lower."""
        return round(self.labels.effective_size)

    @property
    def has_few_labels(self) -> bool:
        """Whether unlabelled nodes have much to add."""
        is_minority = len(self.labels) < thresholds.FEW_LABELS_SHARE * self.graph.n_rows
        return is_minority and self.n_labels < thresholds.MAX_PSEUDO_LABELS

    def choose_cells(self, inputs: str, usual_number: int, encode: Any = None) -> Cells:
        """The ego-graphs of the medoids of the vectors ``inputs``, or of ``encode(rows)``."""
        vectors, parameters, rng = self.graph.vectors(inputs), self.parameters, self.trainer.rng
        n_cells = parameters.n_memories or usual_number
        sample = sample_for_medoids(self.graph.n_rows, n_cells, rng)
        points = vectors[sample] if encode is None else encode(sample)
        medoids = choose_medoids(points, n_cells, rng, parameters.clusterer)
        centers = self.trainer.processes.broadcast(sample[medoids])
        return cut_cells(vectors, self.graph.edges.adjacency, centers, parameters.n_hops, rng)


class Candidate(ABC):
    """One way to predict the target. Selection knows nothing of it but this interface.

    A candidate holds its settings. ``fit`` returns what it has learnt from one fold as a
    *state*. Candidates and states are saved with the model, so they consist of arrays, numbers,
    text, lists, dicts and ``@saved`` dataclasses.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """Its row in ``candidates_``."""

    @property
    def inputs(self) -> str:
        """What it reads of each node: "features", or the name of a descriptor."""
        return "features"

    @property
    def reads_other_nodes(self) -> bool:
        """Whether it reads the ``inputs`` of other nodes than those that it predicts."""
        return True

    @property
    def uses_edges(self) -> bool | None:
        """The side that it takes in ``edge_gain``; None if it would blur that comparison."""
        return None

    @property
    def is_cheap(self) -> bool:
        """Whether all its folds are fitted before it is judged, and not one at a time."""
        return True

    @property
    def reads_labels(self) -> bool:
        """Whether its states hold labels. It is then left out for nodes far from all of those."""
        return False

    @property
    def can_stop(self) -> bool:
        """Whether ``fit`` returns what it has when time is up. Others call ``check_time``."""
        return False

    @property
    def merges_folds(self) -> bool:
        """Whether ``finalize`` fits once more, and returns one state."""
        return False

    @abstractmethod
    def fit(self, problem: Problem, fold: Fold, rival_error: float | None) -> Any:
        """Learn from ``fold.train``, and return the state.

        ``fold.held_out`` may decide when to stop. A candidate that is not cheap may give up once
        it has no hope of coming near the ``rival_error`` on those labels.
        """

    @abstractmethod
    def predict(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Iterable[Tensor]:
        """For each state, the scores of distinct ``rows``, on the graph's device.

        The graph can be any with the fitted columns and relations.
        """

    def trace(
        self, states: Sequence[Any], path: FeaturePath, rows: np.ndarray, target: Target
    ) -> Callable[[], Iterable[Tensor]]:
        """For explanations, a function that is as ``predict`` at the path's present point.

        By default the scores are constants, and add to no column's contribution.
        """
        scores = list(self.predict(states, path.graph, rows, target))
        return lambda: scores

    def refit(self, problem: Problem, fold: Fold, state: Any) -> Any:
        """Learn from a fold that holds out nothing, given the state from one that did."""
        return self.fit(problem, fold, None)

    def finalize(self, problem: Problem, states: list[Any]) -> list[Any]:
        """The states to keep after cross-fitting, which may now read all the labels."""
        return states

    def has_given_up(self, state: Any) -> bool:
        """Whether ``fit`` gave up on its rival."""
        return False

    def n_epochs(self, state: Any) -> int:
        """The epochs that ``fit`` trained."""
        return 0
