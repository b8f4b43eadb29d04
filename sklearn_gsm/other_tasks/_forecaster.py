"""The next values of a series on every node."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators import GraphEstimator, finite, isolated
from sklearn_gsm.graph import Graph, as_graph, check_adjacency
from sklearn_gsm.other_tasks._forecasting import Forecaster
from sklearn_gsm.other_tasks._times import check_same_step, check_times
from sklearn_gsm.preprocessing import ColumnProfile, as_numbers
from sklearn_gsm.utils import as_native, check_order, column_labels, row_names, to_dense

_SPARE_TIMES = 4


class GraphForecaster(GraphEstimator):
    """Forecast a series on every node from its own past and its neighbours'.

    A graph convolution gives each node the means one and two hops away, and one network for all
    nodes convolves these over time. The last fifth of the series chooses the window and the
    epochs; then all of it trains. Each node is scaled by constants from ``fit`` alone.

    Parameters
    ----------
    horizon : int, default=1
        The steps to forecast.
    n_lags : int or "auto", default="auto"
        The past steps that a forecast reads. "auto" chooses 4, 8, 16, 32 or 64.
    hidden_size : int, default=16
        The channels of the convolution over time.
    learning_rate : float, default=0.003
        Adam's.
    max_epochs : int, default=100
        An epoch is up to 10 steps, each on 512 sampled windows.
    patience : int or None, default=10
    device, random_state, verbose
        As in ``GSMGNNClassifier``.

    Attributes
    ----------
    n_lags_ : int
        The window.
    history_ : skorch History
        The epochs that the last fifth judged.
    n_features_in_ : int
        The number of nodes.
    feature_names_in_ : ndarray
        Only if the columns have names.

    Examples
    --------
    >>> import numpy as np
    >>> series = np.sin(np.arange(200)[:, None] / 3 + np.arange(5))
    >>> forecaster = GraphForecaster(horizon=2).fit(series, adjacency=np.eye(5, k=1))
    >>> forecaster.predict(series).shape
    (2, 5)
    """

    __metadata_request__fit: ClassVar = {"adjacency": True}

    def __init__(
        self,
        horizon: int = 1,
        *,
        n_lags: int | str = "auto",
        hidden_size: int = 16,
        learning_rate: float = 0.003,
        max_epochs: int = 100,
        patience: int | None = 10,
        device: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.horizon = horizon
        self.n_lags = n_lags
        self.hidden_size = hidden_size
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.patience = patience
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, adjacency: Any = None) -> Self:
        """Learn from a series.

        Parameters
        ----------
        X : array or DataFrame of shape (n_times, n_nodes)
            Evenly spaced in time, the oldest row first. NaN is a gap.
        y : None
        adjacency : matrix of shape (n_nodes, n_nodes) or None
            Row and column i stand for column i of X. Without it, no node reads another.
        """
        if y is not None:
            raise ValueError("The series is its own target. The call is fit(series, adjacency=A).")
        with self._fitting() as trainer:
            table, series, step = _read_series(X)
            n_times, n_nodes = series.shape
            edges = check_adjacency(
                sparse.csr_array((n_nodes,) * 2) if adjacency is None else adjacency
            )
            if edges.shape[0] != n_nodes:
                raise ValueError(
                    f"The series has shape {series.shape} and the adjacency {edges.shape}. The "
                    "series needs a row for each time and a column for each node."
                )
            _check_node_order(table, adjacency)
            n_lags = None if isinstance(self.n_lags, str) else self.n_lags
            if n_times < (needed := (n_lags or 1) + self.horizon + _SPARE_TIMES):
                raise ValueError(
                    f"The series has {n_times} times, but needs at least {needed}. Lower n_lags or "
                    "horizon, or check that each row is a time."
                )
            if np.isnan(series).all():
                raise ValueError("The series holds only gaps. Check how it was read.")
            config = self._network_config("forecast", weight_decay=1e-3)
            fitted = Forecaster.fit(series, edges, n_lags, self.horizon, config, trainer)
        self._check_columns(table, reset=True)
        self._model, self.history_ = fitted
        self.n_lags_, self._step = self._model.n_lags, step
        self._profile: ColumnProfile | None = ColumnProfile.fit(series)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The steps that follow a history of shape (n_times, n_nodes), as (horizon, n_nodes).

        It reads the last ``n_lags_ + 1`` rows. A shorter history counts as quiet before its start.
        """
        history = self._read(X)
        with isolated(self.device) as device:
            return finite(self._model.predict(history, device))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean squared error, negated, of forecasts through the second half of a series."""
        series = self._read(X)
        with isolated(self.device) as device:
            return -float(np.nanmean(np.square(self._model.errors(series, device))))

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, series, step = _read_series(X)
        self._check_columns(table, reset=False)
        check_same_step(step, self._step)
        if self._profile is not None:
            self._profile.refuse_emptied(table.features, table.rows)
        return series


def _read_series(X: Any) -> tuple[Graph, np.ndarray, float | None]:
    if isinstance(X, Graph) or np.ndim(X := as_native(X)) != 2:
        raise ValueError(
            "The series must be a table with a row for each time and a column for each node. For "
            "one node, use series.reshape(-1, 1); for one time, series.reshape(1, -1)."
        )
    step = check_times(X.index) if isinstance(X, pd.DataFrame) and len(X) else None
    table = as_graph(X, None)
    return table, to_dense(as_numbers(table.features)).astype(np.float64, copy=False), step


def _check_node_order(table: Graph, adjacency: Any) -> None:
    for names in (row_names(adjacency), column_labels(adjacency)):
        fix = "Use adjacency.loc[X.columns, X.columns]."
        check_order(names, [column_labels(table.features)], "The adjacency", fix, plain_counts=True)
