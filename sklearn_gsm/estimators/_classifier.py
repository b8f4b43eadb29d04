"""The classifier: scikit-learn's contract around the reader and the search."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators._base import GraphEstimator, finite
from sklearn_gsm.estimators._explanation import Explanation, explain_node
from sklearn_gsm.estimators._isolation import draw_seed, isolated
from sklearn_gsm.estimators._label_columns import refuse_label_columns
from sklearn_gsm.estimators._memory import Memory, describe_memory
from sklearn_gsm.estimators._parameters import DEFAULT_N_NEIGHBORS, read_settings
from sklearn_gsm.estimators._reader import Reader, Reading, as_graph
from sklearn_gsm.estimators._targets import read_scoring_labels, read_training_labels
from sklearn_gsm.graph import Graph
from sklearn_gsm.training._attribution import attribute
from sklearn_gsm.training._labels import Labels, join
from sklearn_gsm.training._model import Model
from sklearn_gsm.training._outcome import Outcome
from sklearn_gsm.training._probe import Probe
from sklearn_gsm.training._search import search
from sklearn_gsm.training._sizes import check_sizes
from sklearn_gsm.training._team import join_team


class GSMGNNClassifier(ClassifierMixin, GraphEstimator):
    """Classify the nodes of a graph with a GNN that has a global memory of ego-graphs.

    By default it finds out from the labels what the graph needs. ``paper()`` gives the published
    GSM-GNN. A parameter left at "auto" gets a value that suits each backbone; a given value holds
    for all of them.

    Parameters
    ----------
    backbone : str or callable, default="auto"
        "gcn", "sage", "gat", "ppr", "directed", "residual", or a PyTorch Geometric layer class or
        factory ``(n_in, n_out) -> layer``: one network. "auto" races several and blends them.
    n_memories : int or "auto", default="auto"
        B, the number of memory cells. 0 switches the memory off.
    n_neighbors : int, default=20
        k of the cosine neighbour search: for the query, for a voting cell's key, and for the
        edges of a table that has none.
    n_hops : {1, 2}, default=1
        The radius of a stored ego-graph, capped at 128 nodes. Only the paper's paths read it.
    memory_paths : collection of {"summary", "neighbors", "votes"} or "auto", default="auto"
        How the memory is read. "auto" is "votes"; the other two are the paper's.
    clusterer : estimator or None, default=None
        Picks the medoids from a sample of the nodes, and must set ``medoid_indices_``. Its
        ``n_clusters`` is B unless ``n_memories`` is given. None is a built-in k-medoids.
    hidden_size, n_layers : int or "auto", default="auto"
        The width and depth of a network.
    dropout, learning_rate, weight_decay : float or "auto", default="auto"
        Dropout on hidden vectors, and Adam's settings.
    max_epochs : int or "auto", default="auto"
        The most epochs that one network trains.
    patience : int, None or "auto", default="auto"
        Stop after so many epochs without progress on held-out labels. None runs all epochs.
    preprocessing : "auto" or None, default="auto"
        "auto" fills gaps, encodes categories and chooses a scaling. None takes finite numbers as
        they are.
    class_weight : dict, "balanced" or None, default=None
        Weighs the loss, stopping and every choice.
    batch_size : int or None, default=None
        Labels for each step, on sampled neighbourhoods. None takes all labels at once, exactly,
        unless the graph is too large for that.
    device : str or torch.device, default="auto"
        "auto" takes a CUDA GPU if there is one that torch can run on.
    distributed : bool, default=False
        Share one fit among the ranks of ``torch.distributed``. Every rank passes the same data.
    callbacks : list of skorch callbacks or None, default=None
        They run for every network that is trained.
    random_state : int, RandomState or None, default=None
        The same seed gives the same result on a CPU.
    verbose : int, default=0
        Above 0, show a progress bar for each network.

    Attributes
    ----------
    classes_ : ndarray
        The training labels' values.
    transduction_ : ndarray
        The predicted class of every node of the fitted graph.
    backbone_ : str or callable
        The backbone of the leading network, which has the largest share of the blend.
    candidates_ : DataFrame
        Each candidate's accuracy, Brier score and, for two classes, ROC AUC on held-out labels, and
        its share of the blend.
    choices_ : Bunch
        The ``scaling``, ``propagation`` and ``direction`` that were chosen, and the shares of
        the held-out squared error that the edges and the votes removed:
        ``edge_gain`` and ``memory_gain``.
    memory_ : sklearn_gsm.inspection.Memory or None
        Each cell's medoid and ego-graph by id, how many nodes use it, and its class votes.
    history_ : skorch History
        The epochs of the leading network.
    n_iter_ : int
        Their number.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if the columns have names.

    Examples
    --------
    >>> from sklearn_gsm.datasets import make_node_classification
    >>> data = make_node_classification(400, random_state=0)
    >>> clf = GSMGNNClassifier(random_state=0)
    >>> clf = clf.fit(data.X, data.y, adjacency=data.adjacency, label_mask=data.label_mask)
    >>> clf.score(data.X, data.y, label_mask=~data.label_mask) > 0.8
    True
    """

    _model: Model
    _reader: Reader
    memory_: Memory | None

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["adjacency", "label_mask", "validation_mask"], True
    )
    __metadata_request__predict: ClassVar = {"adjacency": True}
    __metadata_request__predict_proba: ClassVar = {"adjacency": True}
    __metadata_request__score: ClassVar = dict.fromkeys(
        ["adjacency", "label_mask", "sample_weight"], True
    )

    def __init__(
        self,
        backbone: Any = "auto",
        *,
        n_memories: int | str = "auto",
        n_neighbors: int = DEFAULT_N_NEIGHBORS,
        n_hops: int = 1,
        memory_paths: Any = "auto",
        clusterer: Any = None,
        hidden_size: int | str = "auto",
        n_layers: int | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float | str = "auto",
        weight_decay: float | str = "auto",
        max_epochs: int | str = "auto",
        patience: int | str | None = "auto",
        preprocessing: str | None = "auto",
        class_weight: dict[Any, float] | str | None = None,
        batch_size: int | None = None,
        device: Any = "auto",
        distributed: bool = False,
        callbacks: list[Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.backbone = backbone
        self.n_memories = n_memories
        self.n_neighbors = n_neighbors
        self.n_hops = n_hops
        self.memory_paths = memory_paths
        self.clusterer = clusterer
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.preprocessing = preprocessing
        self.class_weight = class_weight
        self.batch_size = batch_size
        self.device = device
        self.distributed = distributed
        self.callbacks = callbacks
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published GSM-GNN, as a single network; ``overrides`` replace its settings."""
        published: dict[str, Any] = {
            "backbone": "gcn",
            "n_memories": 10 if overrides.get("clusterer") is None else "auto",
            "memory_paths": ("summary", "neighbors"),
            "hidden_size": 64,
            "n_layers": 2,
            "learning_rate": 0.001,
            "max_epochs": 1000,
        }
        left_open: dict[str, Any] = {"dropout": 0.5, "patience": 200}
        return cls(**(published | left_open | overrides))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        adjacency: Any = None,
        label_mask: Any = None,
        validation_mask: Any = None,
    ) -> Self:
        """Learn from the labelled rows, with every node's features and edges.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : Graph, array, sparse matrix, DataFrame or tensor
            One row a node.
        y : array of shape (n_rows,)
            Without ``label_mask``, None, NaN and -1 mark unlabelled rows.
        sample_weight : array of shape (n_rows,) or None
            Weighs the loss, stopping and every choice.
        adjacency : matrix of shape (n_rows, n_rows) or None
            The edges, unless X is a Graph. Without any, similar rows are linked.
        label_mask : boolean array of shape (n_rows,) or None
            The rows whose labels may train.
        validation_mask : boolean array of shape (n_rows,) or None
            The rows whose labels decide stopping and every choice, and never train. Without it,
            labels take turns at that, and all of them train.
        """
        settings = read_settings(self.get_params(deep=False))
        with join_team(self.distributed) as team:
            graph = as_graph(X, adjacency)
            classes, labels, validation = read_training_labels(
                graph, y, label_mask, validation_mask, sample_weight, self.class_weight
            )
            check_sizes(graph, len(classes), settings)
            refuse_label_columns(graph.features, *_known_labels(classes, labels, validation))
            given = labels, validation, settings.plain, self.preprocessing
            team.check_same(graph.features, graph.adjacency, *given)
            _name_by_index(graph, X)
            seed = team.agree(draw_seed(self.random_state))
            rng = np.random.default_rng(seed)
            with isolated(self.device, seed) as like:
                probe = Probe(labels, validation, rng, team)
                automatic = self.preprocessing is not None
                reader, prepared, nodes = Reader.fit(
                    graph, probe, automatic, self.n_neighbors, like
                )
                labels, probe.labels = labels.moved_to(nodes), probe.labels.moved_to(nodes)
                validation = None if validation is None else validation.moved_to(nodes)
                outcome = search(prepared, labels, validation, settings, probe, rng)

        self._check_columns(graph, reset=True)
        self._keep(graph, nodes, classes, reader, outcome)
        return self

    def _keep(
        self, graph: Graph, nodes: np.ndarray, classes: np.ndarray, reader: Reader, outcome: Outcome
    ) -> None:
        self._reader, self._model, self._table = reader, outcome.model, outcome.table
        self._probabilities = outcome.probabilities
        self.classes_ = classes
        self.transduction_ = classes[self._probabilities.argmax(axis=1)[nodes]]
        self.backbone_ = outcome.model.members[0].recipe.backbone
        self.history_ = outcome.history
        self.n_iter_ = len(outcome.history)
        self.choices_ = Bunch(scaling=reader.scaling.name, **outcome.choices())
        self.memory_ = describe_memory(outcome, graph, reader, classes)

    @property
    def candidates_(self) -> pd.DataFrame:
        """What was tried, and how it did on held-out labels."""
        check_is_fitted(self)
        return pd.DataFrame(self._table).set_index("candidate")

    def predict_proba(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The probability of each of ``classes_`` for each row.

        Parameters
        ----------
        X : Graph, array, sparse matrix, DataFrame or tensor
            After a fit with edges, a plain X without ``adjacency`` must be the fitted X.
        adjacency : matrix of shape (n_rows, n_rows) or None
            The edges of a grown or wholly different graph.
        """
        prepare, rows, n_fitted = self._read(X, adjacency)
        if rows.max() < n_fitted:
            return self._probabilities[rows]
        nodes, places = np.unique(rows, return_inverse=True)
        with isolated(self.device):
            new = finite(self._model.predict(prepare(), nodes[nodes >= n_fitted]))
        return np.concatenate([self._probabilities[nodes[nodes < n_fitted]], new])[places]

    def predict(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The likeliest class of each row. The parameters are those of ``predict_proba``."""
        probabilities = self.predict_proba(X, adjacency=adjacency)
        return self.classes_[probabilities.argmax(axis=1)]

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        adjacency: Any = None,
        label_mask: Any = None,
    ) -> float:
        """The accuracy on the rows under ``label_mask`` or, without one, on the labelled rows."""
        check_is_fitted(self)
        graph = as_graph(X, adjacency)
        scored, truth, weights = read_scoring_labels(
            graph, y, label_mask, sample_weight, self.classes_
        )
        predicted = self.predict_proba(graph[np.flatnonzero(scored)]).argmax(axis=1)
        return float(np.average(predicted == truth, weights=weights))

    def embed(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The leading network's last hidden vector for each row; X as for ``predict_proba``."""
        prepare, rows, _ = self._read(X, adjacency)
        nodes, places = np.unique(rows, return_inverse=True)
        with isolated(self.device):
            return finite(self._model.embed(prepare(), nodes))[places]

    def explain(self, X: Any) -> Explanation:
        """Say why one node gets its prediction.

        Parameters
        ----------
        X : Graph or table of one row
            ``graph[[i]]`` or ``graph.loc[[id]]``, of the fitted graph or any other. After a fit
            without edges, one row of a table does too.

        Returns
        -------
        explanation : sklearn_gsm.inspection.Explanation
        """
        check_is_fitted(self)
        if np.isscalar(X) or len(graph := as_graph(X, None)) != 1:
            raise ValueError(
                "explain takes one row of a graph or table. Select it: explain(graph[[i]]) or "
                "explain(graph.loc[[id]])."
            )
        _name_by_index(graph, X)
        prepare, (node,), _ = self._read(graph, None)
        with isolated(self.device):
            attribution = attribute(self._model, prepare(), node)
        finite(attribution.columns)
        return explain_node(attribution, graph, self._reader, self.memory_, self.classes_)

    def _read(self, X: Any, adjacency: Any) -> Reading:
        check_is_fitted(self)
        graph = as_graph(X, adjacency)
        self._check_columns(graph, reset=False)
        with isolated(self.device) as like:
            return self._reader.read(graph, like)


def _known_labels(
    classes: np.ndarray, labels: Labels, validation: Labels | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all labels that the fit reads, and their values."""
    known = labels if validation is None else join([labels, validation])
    return known.rows, classes[known.classes]


def _name_by_index(graph: Graph, X: Any) -> None:
    """In the memory and in explanations, the rows of a plain DataFrame go by its index."""
    if isinstance(X, pd.DataFrame):
        graph.node_ids = X.index
