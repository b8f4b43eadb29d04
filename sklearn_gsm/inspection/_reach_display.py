"""Where the memory helps: accuracy by degree and by distance to the nearest label."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra
from sklearn.base import clone, is_classifier

from sklearn_gsm.graph import Graph, same_entries, undirected
from sklearn_gsm.inspection._plotting import FOR, NEUTRAL, make_axes, unwrap
from sklearn_gsm.targets import Classes, read_scoring_labels

_COLORS = {"with memory": FOR, "without memory": NEUTRAL}
_DEGREES = {"0": 0, "1": 1, "2": 2, "3-4": 4, "5-9": 9, "10-29": 29, "30-99": 99, "100+": np.inf}
_DISTANCES = {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "5+": 2**31, "no path": np.inf}


class ReachDisplay:
    """Accuracy by degree and by distance to the nearest label, with and without the memory.

    Parameters
    ----------
    by_degree, by_distance : DataFrame
        For each group of nodes: "n_nodes", and the accuracy "with memory" and "without memory".

    Attributes
    ----------
    axes_ : ndarray of two Axes
    figure_ : Figure
    """

    def __init__(self, by_degree: pd.DataFrame, by_distance: pd.DataFrame) -> None:
        self.by_degree = by_degree
        self.by_distance = by_distance

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_train: Graph,
        y_train: Any,
        X_test: Graph,
        y_test: Any,
        *,
        ax: Any = None,
    ) -> Self:
        """Fit two clones of a classifier or pipeline, one with ``n_memories=0``, and compare them.

        ``X_train`` and ``X_test`` are labelled rows of one ``Graph`` with edges, whose direction
        is ignored in degrees and distances. Fix ``random_state``, or chance sets the two apart.
        """
        edges = _shared_edges(X_train, X_test)
        estimator = getattr(estimator, "best_estimator_", estimator)
        off = {name: 0 for name in estimator.get_params() if name.endswith("n_memories")}
        if not (off and is_classifier(estimator)) or np.shape(y_train)[1:] not in [(), (1,)]:
            raise ValueError(
                "ReachDisplay needs a GSMGNNClassifier, alone or in a pipeline, and one class for "
                "each row."
            )
        correct = {}
        for name, parameters in zip(_COLORS, [{}, off], strict=True):
            model = clone(estimator).set_params(**parameters).fit(X_train, y_train)
            scored = read_scoring_labels(X_test, y_test, Classes(unwrap(model)[0].classes_))
            correct[name] = model.predict_proba(X_test[scored.rows]).argmax(axis=1) == scored.codes
        rows = X_test.rows[scored.rows]
        distances = dijkstra(edges, indices=X_train.rows, unweighted=True, min_only=True)
        degrees = np.diff(edges.indptr) - (edges.diagonal() > 0)
        return cls(
            _grouped(correct, degrees[rows], _DEGREES),
            _grouped(correct, distances[rows], _DISTANCES),
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on two axes, or inside one. Under each group stands its number of nodes."""
        self.axes_ = make_axes(ax, 2, (11, 3.6))
        self.figure_ = self.axes_[0].figure
        panels = {"degree": self.by_degree, "hops to the nearest label": self.by_distance}
        for axes, (label, table) in zip(self.axes_, panels.items(), strict=True):
            places = np.arange(len(table))
            for shift, (name, color) in zip((-0.2, 0.2), _COLORS.items(), strict=True):
                axes.bar(places + shift, table[name], 0.4, color=color, label=name)
            ticks = [f"{group}\n({count:,})" for group, count in table["n_nodes"].items()]
            axes.set_xticks(places, ticks)
            axes.set(xlabel=f"{label} (nodes)", ylabel="accuracy", ylim=(0, 1))
        self.axes_[0].legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
        return self


def _shared_edges(*graphs: Any) -> Any:
    if any(isinstance(graph, Graph) and graph.key_columns for graph in graphs):
        raise ValueError(
            "ReachDisplay counts degrees and hops over listed edges, so it cannot show a graph "
            "with link_by=. For what the memory adds, read choices_.memory_gain."
        )
    first, second = (g.adjacency if isinstance(g, Graph) else None for g in graphs)
    if first is None or second is None or not same_entries(first, second):
        raise ValueError(
            "X_train and X_test must be rows of one Graph with edges: graph[train], graph[test]."
        )
    return undirected(first)


def _grouped(correct: dict[str, Any], values: np.ndarray, ends: dict[str, Any]) -> pd.DataFrame:
    groups = pd.DataFrame(correct).groupby(np.searchsorted(list(ends.values()), values))
    return groups.mean().assign(n_nodes=groups.size()).rename(index=dict(enumerate(ends)))
