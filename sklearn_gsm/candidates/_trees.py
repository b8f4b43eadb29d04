"""Gradient boosting on a node's columns, its neighbours' means, and the labels around it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

from sklearn_gsm.candidates._base import Candidate, Problem
from sklearn_gsm.candidates._boosted_trees import MAX_LEAVES, BoostedTrees
from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.preprocessing import (
    RANK,
    EgoSummary,
    PreparedGraph,
    ReadRows,
    label_means,
    label_table,
    label_walks,
    out_of_fold,
)
from sklearn_gsm.targets import Fold, Labels, Target
from sklearn_gsm.utils import Features, LazyRows, check_time, map_rows, saved, thresholds, time_left

_REDUCED_WIDTH, _ITEM_RANK, _N_COMMON_ITEMS = 48, 16, 32
_N_ORDERS = 8  # in which an explanation brings in the columns


def boosted_trees(problem: Problem) -> list[TreeCandidate]:
    """Trees, unless the outputs are too many, or the labels too few for the reduced columns."""
    graph, parameters = problem.graph, problem.parameters
    max_width = RANK if sparse.issparse(graph.features) else thresholds.MAX_TREE_COLUMNS
    is_hopeless = graph.features.shape[1] > max_width and problem.n_labels < thresholds.MANY_LABELS
    items = list(graph.item_columns.values())
    has_numbers = 0 < sum(map(len, items)) < graph.features.shape[1]
    if (is_hopeless and not has_numbers) or problem.target.n_outputs > thresholds.MAX_TREE_OUTPUTS:
        return []
    rank = _ITEM_RANK if items else _REDUCED_WIDTH
    summary = EgoSummary.fit(graph, parameters.n_hops, max_width, rank, _N_COMMON_ITEMS)
    # Those without labels also serve nodes that are far from any, and other graphs.
    candidates = [TreeCandidate(summary, False, [])]
    if (summary.direction is not None or items) and "labels" in parameters.memory_paths:
        candidates.append(TreeCandidate(summary, True, items))
    return candidates


@saved("tree state", "trees labels item_labels")
@dataclass
class TreeState:
    """The trees for each output, and the labels that they read: by node, and by item."""

    trees: list[BoostedTrees]
    labels: np.ndarray | None = None
    item_labels: np.ndarray | None = None


@saved("tree candidate", "summary has_labels item_columns")
@dataclass
class TreeCandidate(Candidate):
    """With ``has_labels``, the trees also get the mean known label one and two steps away.

    For each of the ``item_columns``, they get the mean label of a row's items too. A training row's
    means come from the other inner folds.
    """

    summary: EgoSummary
    has_labels: bool
    item_columns: list[np.ndarray]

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
        X, state = self._columns(graph, nodes).cpu().numpy(), self._store(graph, labels)
        if state.labels is not None:
            present = graph.features[nodes] != 0 if self.item_columns else None

            def read(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
                by_item = None if present is None else _item_labels(present, table[nodes])
                means = self._item_means(graph, by_item, rows, graph.feature_rows)
                return np.hstack([means.cpu().numpy(), self._label_means(graph, table, rows)])

            X = np.hstack([X, out_of_fold(read, state.labels, nodes, rng)])
        return replace(state, trees=_boost(X[places], labels, int(rng.integers(2**31))))

    def finalize(self, problem: Problem, states: list[Any]) -> list[Any]:
        """The trees of every fold read all the labels, which the first state holds."""
        first = replace(self._store(problem.graph, problem.labels), trees=states[0].trees)
        return [first, *(TreeState(state.trees) for state in states[1:])]

    def _store(self, graph: PreparedGraph, labels: Labels) -> TreeState:
        """A state with these labels, and no trees yet."""
        if not self.has_labels:
            return TreeState([])
        nodes, matrix = labels.by_node()
        state = TreeState([], label_table(nodes, matrix, graph.n_nodes))
        if self.item_columns and state.labels is not None:
            state.item_labels = _item_labels(graph.features[nodes] != 0, state.labels[nodes])
        return state

    def predict(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Iterator[Tensor]:
        parts = [each.cpu().numpy() for each in self.summary.transform(graph, rows).values()]
        items = self._item_means(graph, states[0].item_labels, rows, graph.feature_rows)
        parts.append(items.cpu().numpy())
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
        features = partial(path.vectors, "features")

        def columns() -> Tensor:
            items = self._item_means(graph, states[0].item_labels, rows, features)
            return torch.cat([self._columns(graph, rows, features), items], 1)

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
        if not self.has_labels or self.summary.direction is None:
            return np.empty((len(rows), 0), dtype=np.float32)
        return self._label_means(graph, graph.from_fitted(states[0].labels), rows)

    def _label_means(self, graph: PreparedGraph, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        direction = self.summary.direction
        walks = [] if direction is None else label_walks(graph, direction).values()
        return label_means([walk for pair in walks for walk in pair], table, rows)

    def _item_means(
        self, graph: PreparedGraph, by_item: np.ndarray | None, rows: np.ndarray, features: ReadRows
    ) -> Tensor:
        """For each column of items, the sum of their mean labels, weighted by the features."""
        if by_item is None:
            return graph.to_tensor(np.empty((len(rows), 0)))
        weights = np.zeros((len(by_item), len(self.item_columns), by_item.shape[1]), np.float32)
        for place, columns in enumerate(self.item_columns):
            weights[columns, place] = by_item[columns]
        return features(rows) @ graph.to_tensor(weights.reshape(len(weights), -1))


def _item_labels(is_present: Any, table: np.ndarray) -> np.ndarray:
    """Each column's mean label, drawn towards the overall mean as by two more labels."""
    sums = is_present.T @ table
    return sums[:, :-1] / (sums[:, -1:] + 2)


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
        BoostedTrees.from_sklearn(_grow(model, _rounded(X), y, weights))
        if np.ptp(y)
        else BoostedTrees.empty(
            float(logit((y.sum() + 0.5) / (len(y) + 1)) if is_classifier else y[0])
        )
        for y in matrix.T
    ]


def _grow(model: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """A fitted copy. With a deadline, a large table is fitted in stages, and can be given up."""
    model, n_trees = clone(model), model.max_iter
    n_stages = 5 if time_left() < np.inf and X.size > thresholds.MAX_TREE_VALUES_AT_ONCE else 1
    for stage in range(1, n_stages + 1):
        check_time()
        model.set_params(max_iter=n_trees * stage // n_stages, warm_start=True).fit(X, y, weights)
    return model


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
