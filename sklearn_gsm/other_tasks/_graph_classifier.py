"""One label for each whole graph."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators import CandidatesMixin, GraphEstimator, finite, isolated
from sklearn_gsm.graph import Graph, Relation, merge_graphs
from sklearn_gsm.other_tasks._whole_graphs import Collection, GraphModel
from sklearn_gsm.preprocessing import (
    ColumnProfile,
    EdgeScaling,
    Encoding,
    PreparedGraph,
    Scaling,
    divided,
    fit_and_encode,
)
from sklearn_gsm.targets import (
    Labels,
    read_scoring_labels,
    read_training_labels,
    refuse_label_columns,
)
from sklearn_gsm.utils import Table, row_names, saved

_DEFAULT_BATCH_SIZE = 128


class GraphClassifier(ClassifierMixin, CandidatesMixin, GraphEstimator):
    """Classify whole graphs, such as molecules. X is a list with a ``Graph`` for each sample.

    The "residual" backbone gives each node a vector. These are pooled over each graph, and a
    readout turns that and the graph's size into class scores. Up to three networks are averaged,
    each stopped on the fifth of the labels that it does not train on. They are blended with a
    linear model of Weisfeiler-Lehman subtree counts.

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
    candidates_ : DataFrame
        The scores of the networks and of the counts on held-out graphs, and their shares.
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
        with self._fitting() as trainer:
            merged, offsets = merge_graphs(X)
            options = {"sample_weight": sample_weight, "class_weight": self.class_weight}
            labels, _ = read_training_labels(
                _samples(X), y, "classifier", label_mask=label_mask, **options
            )
            _refuse_label_columns(merged, offsets, labels)
            automatic = self.preprocessing is not None
            preprocessor, prepared = _Preprocessor.fit(merged, offsets, automatic, trainer.device)
            direction = "both" if prepared.edges.is_directed else "out"
            config = self._network_config("graphs", backbone="residual", direction=direction)
            batch_size = self.batch_size or _DEFAULT_BATCH_SIZE
            model, table = GraphModel.fit(
                Collection(prepared, offsets), labels, config, batch_size, trainer
            )
        self._check_columns(merged, reset=True)
        self._model, self._preprocessor, self._candidates = model, preprocessor, table
        self.classes_, self.history_ = labels.target.names, model.networks[0].history
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_`` for each graph."""
        check_is_fitted(self)
        merged, offsets = merge_graphs(X)
        self._check_columns(merged, reset=False)
        with isolated(self.device) as device:
            prepared = self._preprocessor.transform(merged, device)
            return finite(self._model.predict(Collection(prepared, offsets)))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each graph or, with several labels, a 0 or 1 for each."""
        probabilities = self.predict_proba(X)
        return self._model.target.decode(self._model.target.decide(probabilities))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, label_mask: Any = None) -> float:
        """The accuracy on the graphs under ``label_mask`` or, without one, on the labelled ones."""
        probabilities, target = self.predict_proba(X), self._model.target
        labels = read_scoring_labels(_samples(X), y, target, label_mask, sample_weight)
        return target.score(labels.codes, probabilities[labels.rows], labels.weights)


@saved("collection preprocessor", "encoding scaling edge_scaling profile")
@dataclass
class _Preprocessor:
    """The fitted steps for the columns and the edges of graphs that stand side by side."""

    encoding: Encoding
    scaling: Scaling
    edge_scaling: EdgeScaling | None
    profile: ColumnProfile | None

    @classmethod
    def fit(
        cls, merged: Graph, offsets: np.ndarray, automatic: bool, device: torch.device
    ) -> tuple[Self, PreparedGraph]:
        edge_scaling = EdgeScaling.fit_collection(merged.adjacency, offsets, automatic)
        edges = divided(merged.adjacency, edge_scaling.divisor)
        encoding, encoded = fit_and_encode(_columns(merged, edges), automatic)
        scaling = Scaling.likeliest(encoded, automatic, encoding.groups())
        # One graph's nodes need not resemble those of all graphs, so only gaps are compared.
        profile = ColumnProfile.fit(merged.features, False) if merged.shape[1] else None
        prepared = PreparedGraph(scaling.transform(encoded), [Relation(edges)], device)
        return cls(encoding, scaling, edge_scaling, profile), prepared

    def transform(self, merged: Graph, device: torch.device) -> PreparedGraph:
        edges = merged.adjacency
        if self.profile is not None:
            self.profile.refuse_emptied(merged.features, merged.rows)
        if self.edge_scaling is not None:
            edges = self.edge_scaling.transform(edges, merged.node_ids)
        features = self.scaling.transform(self.encoding.transform(_columns(merged, edges)))
        return PreparedGraph(features, [Relation(edges)], device)


def _samples(graphs: Any) -> Graph:
    """A row for each graph, which is what the rules for labels expect."""
    index = row_names(graphs)
    return Graph(np.empty((len(graphs), 0)) if index is None else pd.DataFrame(index=index))


def _refuse_label_columns(merged: Graph, offsets: np.ndarray, labels: Labels) -> None:
    """Every node of a labelled graph counts as a row with that label."""
    places = np.full(len(offsets) - 1, -1)
    places[labels.rows] = np.arange(len(labels))
    rows = np.flatnonzero((places := places.repeat(np.diff(offsets))) >= 0)
    values = labels.target.decode(labels.codes[places[rows]])
    refuse_label_columns(merged.features, rows, values, labels.target.names)


def _columns(merged: Graph, edges: sparse.csr_array) -> Table:
    """Without features, a node starts from its weighted degree."""
    return merged.features if merged.shape[1] else np.log1p(edges.sum(axis=1))[:, None]
