"""Gradient boosting on a node's columns, its neighbours' means, and the labels around it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

from sklearn_gsm.candidates._base import Candidate, Problem
from sklearn_gsm.candidates._boosted_trees import MAX_LEAVES, BoostedTrees
from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.preprocessing import RANK, EgoSummary, PreparedGraph, ReadRows, mean_operators
from sklearn_gsm.targets import Fold, Labels, Target
from sklearn_gsm.utils import Features, LazyRows, map_rows, saved, thresholds

_N_INNER_FOLDS = 8
_REDUCED_WIDTH = 48
_N_ORDERS = 8  # in which an explanation brings in the columns


def boosted_trees(problem: Problem) -> list["TreeCandidate"]:
    """Trees, unless the outputs are too many, or the labels too few for the reduced columns."""
    graph, parameters = problem.graph, problem.parameters
    max_width = RANK if sparse.issparse(graph.features) else thresholds.MAX_TREE_COLUMNS
    is_hopeless = graph.features.shape[1] > max_width and problem.n_labels < thresholds.MANY_LABELS
    if is_hopeless or problem.target.n_outputs > thresholds.MAX_TREE_OUTPUTS:
        return []
    summary = EgoSummary.fit(graph, parameters.n_hops, max_width, _REDUCED_WIDTH)
    # Those without labels also serve nodes that are far from any, and other graphs.
    candidates = [TreeCandidate(summary, False)]
    if summary.direction is not None and "labels" in parameters.memory_paths:
        candidates.append(TreeCandidate(summary, True))
    return candidates


@saved("tree state", "trees labels")
@dataclass
class TreeState:
    """The trees for each output, and the labels that they read, as from ``_label_table``."""

    trees: list[BoostedTrees]
    labels: np.ndarray | None


@saved("tree candidate", "summary has_labels")
@dataclass
class TreeCandidate(Candidate):
    """With ``has_labels``, the trees also get the mean known label one and two steps away.

    A training row's means come from the other inner folds. Leaving out only the row itself would
    give its label away, since within a group the mean of the others falls as the row's rises.
    """

    summary: EgoSummary
    has_labels: bool

    @property
    def name(self) -> str:
        return "boosted trees with labels" if self.has_labels else "boosted trees"

    @property
    def is_cheap(self) -> bool:
        return False

    @property
    def reads_labels(self) -> bool:
        return self.has_labels

    def fit(self, problem: Problem, fold: Fold, rival_error: float | None) -> TreeState:
        graph, labels, rng = problem.graph, fold.train, problem.trainer.rng
        nodes, places = np.unique(labels.rows, return_inverse=True)
        X, table = self._columns(graph, nodes).cpu().numpy(), None
        if self.has_labels:
            table, means = _label_table(labels, graph.n_nodes), []
            parts = np.array_split(
                order := rng.permutation(len(nodes)), min(_N_INNER_FOLDS, len(nodes))
            )
            for part in parts:
                visible = table.copy()
                visible[nodes[part]] = 0
                means.append(self._label_means(graph, visible, nodes[part]))
            X = np.hstack([X, np.vstack(means)[np.argsort(order)]])
        return TreeState(_boost(X[places], labels, int(rng.integers(2**31))), table)

    def finalize(self, problem: Problem, states: list[Any]) -> list[Any]:
        """The trees of every fold read all the labels."""
        table = _label_table(problem.labels, problem.graph.n_nodes) if self.has_labels else None
        return [
            replace(state, labels=table if number == 0 else None)
            for number, state in enumerate(states)
        ]

    def predict(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Iterator[Tensor]:
        parts = [each.cpu().numpy() for each in self.summary.transform(graph, rows).values()]
        parts.append(self._known_means(states, graph, rows))
        # The parts are joined a block of rows at a time, since together they would be a large copy.
        width = sum(part.shape[1] for part in parts)
        X = LazyRows(np.arange(len(rows)), lambda some: np.hstack([p[some] for p in parts]), width)
        return (graph.to_tensor(_scores(state.trees, X, target)) for state in states)

    def trace(
        self, states: Sequence[Any], path: FeaturePath, rows: np.ndarray, target: Target
    ) -> Callable[[], Iterable[Tensor]]:
        """Trees have no gradients, so each column moves the scores evenly by its Shapley value."""
        graph, means = path.graph, self._known_means(states, path.graph, rows)
        columns = partial(self._columns, graph, rows, partial(path.vectors, "features"))
        with torch.no_grad():
            end = columns()[0]
            path.progress, before = 1e-6, path.progress
            start, path.progress = columns()[0], before
        ranks = np.random.default_rng(0).random((_N_ORDERS, len(end))).argsort()
        is_real = ranks[:, None] < np.arange(len(end) + 1)[:, None]
        X = np.where(is_real, end.cpu().numpy(), start.cpu().numpy()).reshape(-1, len(end))
        X, lines = np.hstack([X, means.repeat(len(X), axis=0)]), []
        for state in states:
            scores = _scores(state.trees, X, target).reshape(_N_ORDERS, len(end) + 1, -1)
            gains = np.take_along_axis(np.diff(scores, axis=1), ranks[:, :, None], 1).mean(axis=0)
            slopes = graph.to_tensor(gains) / torch.where(end == start, 1, end - start)[:, None]
            lines.append((graph.to_tensor(scores[0, -1]), slopes))

        def scores_on_path() -> list[Tensor]:
            change = columns() - end
            return [at_end + change @ slopes for at_end, slopes in lines]

        return scores_on_path

    def _columns(
        self, graph: PreparedGraph, rows: np.ndarray, features: ReadRows | None = None
    ) -> Tensor:
        return torch.cat([*self.summary.transform(graph, rows, features).values()], 1)

    def _known_means(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray
    ) -> np.ndarray:
        """The means of the first state's labels, as far as the graph has their nodes."""
        if not self.has_labels:
            return np.empty((len(rows), 0), dtype=np.float32)
        return self._label_means(graph, graph.from_fitted(states[0].labels), rows)

    def _label_means(self, graph: PreparedGraph, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The mean label where walks of one and two steps end; zero if none ends at a label."""
        assert self.summary.direction is not None
        sums = []
        for step in filter(sparse.issparse, graph.terms(mean_operators, self.summary.direction)):
            first = step[rows]
            reached = np.flatnonzero(np.bincount(first.indices, minlength=graph.n_nodes))
            sums += [first @ table, first[:, reached] @ (step[reached] @ table)]
        return np.hstack([each[:, :-1] / (each[:, -1:] + 1e-9) for each in sums]).round(4)


def _label_table(labels: Labels, n_nodes: int) -> np.ndarray:
    """For each labelled node, its row of the matrix less the mean, and a 1; zeros elsewhere."""
    nodes, matrix = labels.by_node()
    table = np.zeros((n_nodes, matrix.shape[1] + 1), dtype=np.float32)
    table[nodes, :-1], table[nodes, -1] = matrix - matrix.mean(axis=0), 1
    return table


def _boost(X: np.ndarray, labels: Labels, seed: int) -> list[BoostedTrees]:
    """Trees for each output by itself. Of two outputs that are opposites, the second has none."""
    matrix, is_classifier = labels.matrix, labels.target.estimator_type == "classifier"
    if is_classifier and matrix.shape[1] == 2 and (matrix.sum(axis=1) == 1).all():
        matrix = matrix[:, :1]
    n_trees = 150 if matrix.shape[1] <= 2 else 60
    model = (HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor)(
        learning_rate=9 / n_trees,
        max_iter=n_trees,
        max_leaf_nodes=MAX_LEAVES,
        max_features=0.3,
        l2_regularization=1.0,
        min_samples_leaf=int(np.clip(len(X) // 50, 3, 20)),
        early_stopping=False,
        random_state=seed,
    )
    weights = None if np.ptp(labels.weights) == 0 else labels.shares * len(labels)
    return [
        BoostedTrees.from_sklearn(model.fit(_rounded(X), y, weights))
        if np.ptp(y)
        else BoostedTrees.empty(
            float(logit((y.sum() + 0.5) / (len(y) + 1)) if is_classifier else y[0])
        )
        for y in matrix.T
    ]


def _rounded(X: np.ndarray) -> np.ndarray:
    """With 16 significant bits. Equal means can differ in the others, which a tree splits."""
    fractions, exponents = np.frexp(X)
    return np.ldexp(np.rint(fractions * 2**16), exponents - 16)


def _scores(trees: list[BoostedTrees], X: Features, target: Target) -> np.ndarray:
    def sums(rows: np.ndarray) -> np.ndarray:
        by_column = np.ascontiguousarray(_rounded(rows).T, dtype=np.float32)
        return np.column_stack([each.predict(by_column) for each in trees])

    outputs = to_tensor(map_rows(sums, X, 512))
    if len(trees) < target.n_outputs:
        outputs = torch.cat([outputs, -outputs], 1)
    is_classifier = target.estimator_type == "classifier"
    return target.inverse_link(outputs.sigmoid() if is_classifier else outputs).numpy()
