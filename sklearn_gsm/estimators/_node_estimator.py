"""What the classifier and the regressor share: everything but the meaning of y."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.candidates import Problem
from sklearn_gsm.estimators._attribution import attribute
from sklearn_gsm.estimators._base import CandidatesMixin, ColumnsMixin, GraphEstimator, finite
from sklearn_gsm.estimators._explanation import Explanation, explain_node
from sklearn_gsm.estimators._isolation import isolated
from sklearn_gsm.estimators._memory import describe_memory
from sklearn_gsm.estimators._parameters import DEFAULT_N_NEIGHBORS, comparable, read_parameters
from sklearn_gsm.estimators._sizes import check_sizes
from sklearn_gsm.graph import Graph, as_graph
from sklearn_gsm.preprocessing import PreparedRows, Preprocessor, Supervision, fit_preprocessor
from sklearn_gsm.selection import (
    Probe,
    Selection,
    choose_scaling,
    describe_choices,
    rate_links,
    select_model,
)
from sklearn_gsm.targets import (
    Labels,
    join_labels,
    read_scoring_labels,
    read_training_labels,
    refuse_label_columns,
)
from sklearn_gsm.training import ProcessGroup


class NodeEstimator(CandidatesMixin, ColumnsMixin, GraphEstimator):
    """Predicts a target for the nodes of a graph. ``GSMGNNClassifier`` has the parameters."""

    _tunes_networks: ClassVar = True
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["adjacency", "label_mask", "validation_mask"], True
    )
    __metadata_request__predict: ClassVar = {"adjacency": True}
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
        max_time: float | None = None,
        preprocessing: str | None = "auto",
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
        self.max_time = max_time
        self.preprocessing = preprocessing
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
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            Without ``label_mask``, None and NaN mark unlabelled rows, and among classes so does
            -1. A row of several columns is blank in all of them or in none.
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
        with self._fitting() as trainer:
            graph, parameters = as_graph(X, adjacency), read_parameters(self.get_params(deep=False))
            labels, validation = read_training_labels(
                graph,
                y,
                get_tags(self).estimator_type,
                label_mask=label_mask,
                validation_mask=validation_mask,
                sample_weight=sample_weight,
                class_weight=parameters.get("class_weight"),
            )
            self._check_inputs(graph, labels, validation, parameters, trainer.processes)
            _name_by_index(graph, X)
            probe, automatic = Probe(labels, validation, trainer), self.preprocessing is not None
            is_stored = "labels" in parameters.memory_paths
            supervision = Supervision(partial(choose_scaling, probe), *labels.by_node(), is_stored)
            preprocessor, prepared, nodes = fit_preprocessor(
                graph, automatic, self.n_neighbors, trainer.device, supervision
            )
            probe.labels = probe.labels.moved_to(nodes)
            gains = rate_links(preprocessor, prepared, probe, labels, trainer.rng)
            problem = Problem(prepared, labels.moved_to(nodes), parameters, trainer)
            selection = select_model(problem, validation and validation.moved_to(nodes), probe)
        self._check_columns(graph, reset=True)
        self._keep(selection, preprocessor, prepared.node_ids(preprocessor.node_ids(graph)), nodes)
        self.choices_.update(gains)
        return self

    @staticmethod
    def _check_inputs(
        graph: Graph,
        labels: Labels,
        validation: Labels | None,
        parameters: Bunch,
        processes: ProcessGroup,
    ) -> None:
        """Refuse a fit that is too large, would read its labels, or differs between the ranks."""
        check_sizes(graph, labels.target.n_outputs, parameters)
        known = join_labels([labels, validation])
        values = known.target.decode(known.codes)
        for table in (graph.features, *graph.key_columns.values()):
            refuse_label_columns(table, known.rows, values, known.target.names)
        links = graph.adjacency, graph.edge_table, graph.key_columns
        processes.check_same(graph.features, links, labels, validation, comparable(parameters))

    def _keep(
        self, selection: Selection, preprocessor: Preprocessor, ids: np.ndarray, nodes: np.ndarray
    ) -> None:
        """Set the fitted attributes. ``nodes`` has the node of each row of the whole graph."""
        model, target = selection.model, selection.model.target
        self._model, self._preprocessor = model, preprocessor
        self._predictions, self._candidates = selection.predictions, selection.table
        self.transduction_ = target.decode(target.decide(selection.predictions)[nodes])
        self.backbone_ = model.leading_network[0].config.backbone
        self.history_, self.n_iter_ = selection.history, len(selection.history)
        choices = describe_choices(model, selection.table)
        self.choices_ = Bunch(scaling=preprocessor.scaling.name, **choices)
        self.memory_ = describe_memory(selection, ids, preprocessor.edge_unit)

    def predict(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The prediction for each row, in the form of y.

        Parameters
        ----------
        X : Graph, array, sparse matrix, DataFrame or tensor
            After a fit with edges, a plain X without ``adjacency`` must be the fitted X.
        adjacency : matrix of shape (n_rows, n_rows) or None
            The edges of a grown or wholly different graph.
        """
        predictions = self._predict(X, adjacency)
        return self._model.target.decode(self._model.target.decide(predictions))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        adjacency: Any = None,
        label_mask: Any = None,
    ) -> float:
        """The score on the rows under ``label_mask`` or, without one, on the labelled rows.

        It is the accuracy of a classifier, for which a row of several labels must be wholly right,
        and the R² of a regressor.
        """
        check_is_fitted(self)
        graph, target = as_graph(X, adjacency), self._model.target
        labels = read_scoring_labels(graph, y, target, label_mask, sample_weight)
        return target.score(labels.codes, self._predict(graph[labels.rows], None), labels.weights)

    def embed(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The leading network's last hidden vector for each row. X is as for ``predict``."""
        prepare, rows, _ = self._transform(X, adjacency)
        nodes, places = np.unique(rows, return_inverse=True)
        with isolated(self.device):
            return finite(self._model.embed(prepare(), nodes))[places]

    def explain(self, X: Any, *, output: Any = None) -> Explanation:
        """Say why one node gets its prediction.

        Parameters
        ----------
        X : Graph or table of one row
            ``graph[[i]]`` or ``graph.loc[[id]]``, of the fitted graph or any other. After a fit
            without edges, one row of a table does too.
        output : object or None, default=None
            The class, or the column of y, to explain. None is the likeliest class or label, or a
            regressor's first target.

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
        names = self._model.target.names.tolist()
        if output is not None and output not in names:
            raise ValueError(f"output must be one of {names[:30]}; got {output!r}.")
        _name_by_index(graph, X)
        prepare, (node,), _ = self._transform(graph, None)
        with isolated(self.device):
            place, prepared = None if output is None else names.index(output), prepare()
            found = attribute(self._model, prepared, node, place)
        finite(found.columns)
        ids = prepared.node_ids(self._preprocessor.node_ids(graph))
        return explain_node(found, graph, ids, self._preprocessor, self.memory_, self._model.target)

    def _predict(self, X: Any, adjacency: Any) -> np.ndarray:
        """The model's predictions. Those of fitted nodes in unchanged surroundings are stored."""
        prepare, rows, n_fitted = self._transform(X, adjacency)
        if rows.max() < n_fitted:
            return self._predictions[rows]
        nodes, places = np.unique(rows, return_inverse=True)
        old_nodes, new_nodes = np.split(nodes, [np.searchsorted(nodes, n_fitted)])
        with isolated(self.device):
            new = finite(self._model.predict(prepare(), new_nodes))
        return np.concatenate([self._predictions[old_nodes], new])[places]

    def _transform(self, X: Any, adjacency: Any) -> PreparedRows:
        check_is_fitted(self)
        graph = as_graph(X, adjacency)
        self._preprocessor.check_relations(graph)
        self._check_columns(graph, reset=False)
        with isolated(self.device) as device:
            return self._preprocessor.transform(graph, device)


def _name_by_index(graph: Graph, X: Any) -> None:
    """In the memory and in explanations, the rows of a plain DataFrame go by its index."""
    if isinstance(X, pd.DataFrame):
        graph.node_ids = X.index
