"""Permutation importance for a Graph."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch, check_random_state, check_scalar
from sklearn.utils.parallel import Parallel, delayed

from sklearn_gsm.estimators import NodeEstimator, column_names
from sklearn_gsm.graph import Graph
from sklearn_gsm.inspection._plotting import unwrap
from sklearn_gsm.targets import Classes, Target, as_label_array, read_scoring_labels, tidy
from sklearn_gsm.utils import Table

_FOR_LINKS = "For keys and edge columns, read the model's choices_.relations and .edge_columns."


def permutation_importance(
    estimator: Any,
    X: Graph,
    y: Any,
    *,
    columns: Any = None,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """How far the score falls when one column is shuffled among all nodes, the edges staying.

    It costs one prediction for each column and repeat.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X : Graph
        The rows to score, which should be held out: ``graph[test]``.
    y : array of shape (n_rows,) or (n_rows, n_outputs)
        Their labels. Unlabelled rows of a whole graph are skipped.
    columns : list or None, default=None
        The columns to shuffle, by name or, if they have none, by position. All by default.
    scoring : str, callable or None, default=None
        One scikit-learn scorer; the estimator's ``score`` by default.
    n_repeats : int, default=5
        Shuffles of each column.
    n_jobs : int or None, default=None
        Processes among which the columns are divided.
    random_state : int, RandomState or None, default=None
        The seed.

    Returns
    -------
    result : Bunch
        ``importances_mean`` and ``importances_std`` as Series by column, and ``importances`` as
        a DataFrame with a row for each column and a column for each repeat.
    """
    if not isinstance(X, Graph) or X.features is None:
        raise ValueError(
            "X must be a Graph with columns to shuffle: Graph(X, A)[test] or, without edges, "
            f"Graph(X)[test]. {_FOR_LINKS}"
        )
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError("scoring must be one scorer. For several, make a call for each.")
    if (target := _target_of(estimator)) is not None:
        scored = read_scoring_labels(X, y, target).rows
        X, y = X[scored], tidy(target.check_shape(as_label_array(y, X))[scored])
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    names = pd.Index(column_names(X))
    wanted = names if columns is None else pd.Index(np.atleast_1d(columns).tolist())
    if len(unknown := wanted.difference(names)):
        raise ValueError(
            f"The graph has no column {list(unknown)} among its features; it has "
            f"{list(names[:30])}. {_FOR_LINKS}"
        )
    scorer = check_scoring(estimator, scoring)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_repeats)
    scores = Parallel(n_jobs)(
        delayed(_scores)(scorer, estimator, X, y, position, seeds)
        for position in names.get_indexer(wanted)
    )
    drops = scorer(estimator, X, y) - pd.DataFrame(scores, index=wanted)
    return Bunch(
        importances_mean=drops.mean(axis=1),
        importances_std=drops.std(axis=1, ddof=0),
        importances=drops,
    )


def _target_of(estimator: Any) -> Target | None:
    """What tells the labelled rows of y, also for an ensemble of classifiers."""
    if isinstance(model := unwrap(estimator)[0], NodeEstimator):
        return model._model.target
    classes = getattr(estimator, "classes_", None)
    is_single = isinstance(classes, np.ndarray) and not getattr(model, "multilabel_", False)
    return Classes(np.asarray(classes)) if is_single else None


def _scores(
    scorer: Any, estimator: Any, graph: Graph, y: Any, position: int, seeds: np.ndarray
) -> list[float]:
    orders = (np.random.default_rng(seed).permutation(graph.n_nodes) for seed in seeds)
    tables = (_shuffled(graph.features, position, order) for order in orders)
    return [scorer(estimator, graph.with_features(t, graph.feature_names), y) for t in tables]


def _shuffled(table: Table, position: int, order: np.ndarray) -> Table:
    if isinstance(table, sparse.csr_array):
        parts = [table[:, :position], table[:, [position]][order], table[:, position + 1 :]]
        return sparse.hstack(parts, format="csr")
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        table.isetitem(position, table.iloc[order, position].array)
        return table
    shuffled = np.array(table)
    shuffled[:, position] = table[order, position]
    return shuffled
