"""One label for each whole graph."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators._base import GraphEstimator, finite
from sklearn_gsm.estimators._isolation import isolated
from sklearn_gsm.estimators._label_columns import refuse_label_columns
from sklearn_gsm.estimators._targets import read_scoring_labels, read_training_labels
from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._adjacency import is_directed
from sklearn_gsm.graph._arrays import Table
from sklearn_gsm.graph._collection import merge_graphs
from sklearn_gsm.graph._names import row_names
from sklearn_gsm.preprocessing._edges import EdgeScaling, divided
from sklearn_gsm.preprocessing._encoding import Encoding, fit_and_encode
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._whole_graphs import Collection, GraphModel

_DEFAULT_BATCH_SIZE = 128


class GraphClassifier(ClassifierMixin, GraphEstimator):
    """Classify whole graphs, such as molecules. X is a list with a ``Graph`` for each sample.

    The "residual" backbone gives each node a vector. These are pooled over each graph, and a
    readout turns that and the graph's size into class scores. Up to three networks are averaged,
    each stopped on the fifth of the labels that it does not train on.

    Parameters
    ----------
    hidden_size : int, default=32
    n_layers : int, default=3
        The width and the number of the graph convolutions.
    dropout : float, default=0.1
    learning_rate : float, default=0.01
    max_epochs : int, default=100
    patience : int or None, default=20
        As in ``GSMGNNClassifier``.
    batch_size : int or None, default=None
        Graphs for each step. None is 128.
    class_weight, preprocessing, device, random_state, verbose
        As in ``GSMGNNClassifier``.

    Attributes
    ----------
    classes_ : ndarray
    history_ : skorch History
        The epochs of the first network.
    n_features_in_ : int
        The number of the nodes' columns.
    feature_names_in_ : ndarray
        Only if the columns have names.

    Examples
    --------
    >>> import numpy as np
    >>> paths = [Graph(None, np.eye(n, k=1) + np.eye(n, k=-1)) for n in range(4, 12)]
    >>> cliques = [Graph(None, 1 - np.eye(n)) for n in range(4, 12)]
    >>> clf = GraphClassifier(random_state=0).fit(paths + cliques, ["path"] * 8 + ["clique"] * 8)
    >>> clf.predict([Graph(None, 1 - np.eye(7))]).tolist()
    ['clique']
    """

    _model: GraphModel
    _encoding: Encoding
    _scaling: Scaling
    _edge_scaling: EdgeScaling | None
    _profile: ColumnProfile | None

    __metadata_request__fit: ClassVar = {"label_mask": True}
    __metadata_request__score: ClassVar = {"label_mask": True, "sample_weight": True}

    def __init__(
        self,
        *,
        hidden_size: int = 32,
        n_layers: int = 3,
        dropout: float = 0.1,
        learning_rate: float = 0.01,
        max_epochs: int = 100,
        patience: int | None = 20,
        batch_size: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        preprocessing: str | None = "auto",
        device: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.class_weight = class_weight
        self.preprocessing = preprocessing
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, label_mask: Any = None) -> Self:
        """Learn from the graphs. Labels, weights and the mask have an entry for each graph."""
        with self._fitting() as (loop, rng):
            merged, offsets = merge_graphs(X)
            classes, labels, _ = read_training_labels(
                _samples(X), y, label_mask, None, sample_weight, self.class_weight
            )
            _refuse_label_columns(merged, offsets, classes, labels)
            automatic = self.preprocessing is not None
            edge_scaling = EdgeScaling.fit_collection(merged.adjacency, offsets, automatic)
            merged.adjacency = divided(merged.adjacency, edge_scaling.divisor)
            encoding, encoded = fit_and_encode(_columns(merged), automatic)
            scaling = Scaling.likeliest(encoded, automatic)
            prepared = PreparedGraph(scaling.transform(encoded), merged.adjacency, loop.like)
            graphs = Collection(prepared, offsets)
            batch_size = self.batch_size or _DEFAULT_BATCH_SIZE
            fitted = GraphModel.fit(graphs, labels, self._recipe(merged), batch_size, loop, rng)
        self._check_columns(merged, reset=True)
        self._model, self.history_ = fitted
        self._encoding, self._scaling, self.classes_ = encoding, scaling, classes
        self._edge_scaling = edge_scaling
        # One graph's nodes need not resemble those of all graphs, so only gaps are compared.
        self._profile = ColumnProfile.fit(merged.features, False) if merged.shape[1] else None
        return self

    def _recipe(self, merged: Graph) -> Recipe:
        return Recipe(
            name="graphs",
            backbone="residual",
            inputs="features",
            direction="both" if is_directed(merged.adjacency) else "out",
            paths=[],
            n_neighbors=0,
            self_training=None,
            hidden_size=self.hidden_size,
            n_layers=self.n_layers,
            dropout=self.dropout,
            learning_rate=self.learning_rate,
            weight_decay=0.0,
            max_epochs=self.max_epochs,
            patience=self.patience,
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_`` for each graph."""
        check_is_fitted(self)
        merged, offsets = merge_graphs(X)
        self._check_columns(merged, reset=False)
        if self._profile is not None:
            self._profile.refuse_emptied(merged.features, merged.rows)
        if self._edge_scaling is not None:
            merged.adjacency = self._edge_scaling.transform(merged.adjacency, merged.node_ids)
        with isolated(self.device) as like:
            features = self._scaling.transform(self._encoding.transform(_columns(merged)))
            graphs = Collection(PreparedGraph(features, merged.adjacency, like), offsets)
            return finite(self._model.predict(graphs))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each graph."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, label_mask: Any = None) -> float:
        """The accuracy on the graphs under ``label_mask`` or, without one, on the labelled ones."""
        predicted = self.predict_proba(X).argmax(axis=1)
        scored, truth, weights = read_scoring_labels(
            _samples(X), y, label_mask, sample_weight, self.classes_
        )
        return float(np.average(predicted[scored] == truth, weights=weights))


def _samples(graphs: Any) -> Graph:
    """A row for each graph, which is what the rules for labels expect."""
    index = row_names(graphs)
    return Graph(np.empty((len(graphs), 0)) if index is None else pd.DataFrame(index=index))


def _refuse_label_columns(
    merged: Graph, offsets: np.ndarray, classes: np.ndarray, labels: Labels
) -> None:
    """Every node of a labelled graph counts as a row with that label."""
    codes = np.full(len(offsets) - 1, -1)
    codes[labels.rows] = labels.classes
    codes = codes.repeat(np.diff(offsets))
    refuse_label_columns(merged.features, np.flatnonzero(codes >= 0), classes[codes[codes >= 0]])


def _columns(merged: Graph) -> Table:
    """Without features, a node starts from its weighted degree."""
    assert merged.adjacency is not None
    return merged.features if merged.shape[1] else np.log1p(merged.adjacency.sum(axis=1))[:, None]
