"""Node vectors without labels."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators import (
    DEFAULT_N_NEIGHBORS,
    ColumnsMixin,
    GraphEstimator,
    finite,
    isolated,
)
from sklearn_gsm.graph import Graph, as_graph
from sklearn_gsm.other_tasks._autoencoder import Encoder
from sklearn_gsm.preprocessing import ROW_LENGTH, Preprocessor, fit_preprocessor
from sklearn_gsm.training import Trainer
from sklearn_gsm.utils import check_memory


class Autoencoding(GraphEstimator):
    """The parameters and the training that embeddings and link prediction share."""

    def __init__(
        self,
        n_components: int = 64,
        *,
        learning_rate: float = 0.01,
        max_epochs: int = 10,
        preprocessing: str | None = "auto",
        device: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.preprocessing = preprocessing
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _train(self, graph: Graph, trainer: Trainer) -> tuple[Preprocessor, Encoder]:
        what = f"{self.n_components:,} components for {graph.n_nodes:,} nodes"
        check_memory(4 * graph.n_nodes * self.n_components, what, "Lower n_components.")
        automatic, k = self.preprocessing is not None, DEFAULT_N_NEIGHBORS
        preprocessor, prepared, _ = fit_preprocessor(graph, automatic, k, trainer.device)
        config = self._network_config("autoencoder")
        return preprocessor, Encoder.fit(prepared, self.n_components, config, trainer)


class GraphEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ColumnsMixin, Autoencoding):
    """Turn nodes into plain vectors with a graph autoencoder, for any later pipeline step.

    It learns from all nodes and edges, also in a view, and reads no labels. The direction of edges
    is ignored. Vectors have length 4, which suits the defaults of linear models.

    Parameters
    ----------
    n_components : int, default=64
        The width of the vectors.
    learning_rate : float, default=0.01
        Adam's.
    max_epochs : int, default=10
        An epoch is 5 steps, each on 512 sampled edges against 256 sampled nodes.
    preprocessing, device, random_state, verbose
        As in ``GSMGNNClassifier``.

    Attributes
    ----------
    columns_ : DataFrame
        How each column was read.
    history_ : skorch History
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if the columns have names.

    Examples
    --------
    >>> from sklearn_gsm.datasets import make_node_classification
    >>> data = make_node_classification(200, random_state=0)
    >>> GraphEmbedding(16).fit_transform(Graph(data.X, data.adjacency)).shape
    (200, 16)
    """

    __metadata_request__fit: ClassVar = {"adjacency": True}
    __metadata_request__transform: ClassVar = {"adjacency": True}

    def fit(self, X: Any, y: Any = None, *, adjacency: Any = None) -> Self:
        """Train on a Graph, or on features and an ``adjacency``. y is ignored."""
        with self._fitting() as trainer:
            graph = as_graph(X, adjacency)
            trained = self._train(graph, trainer)
        self._check_columns(graph, reset=True)
        self._preprocessor, self._model = trained
        self.history_, self._n_features_out = self._model.network.history, self.n_components
        return self

    def fit_transform(self, X: Any, y: Any = None, *, adjacency: Any = None) -> np.ndarray:
        """Train, and return the vectors of the rows in view."""
        return self.fit(X, adjacency=adjacency).transform(X, adjacency=adjacency)

    def transform(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The vectors of the rows in view, in the fitted graph, a grown one or another."""
        check_is_fitted(self)
        graph = as_graph(X, adjacency)
        self._preprocessor.check_relations(graph)
        self._check_columns(graph, reset=False)
        with isolated(self.device) as device:
            prepare, rows, _ = self._preprocessor.transform(graph, device)
            nodes, places = np.unique(rows, return_inverse=True)
            return ROW_LENGTH * finite(self._model.encode(prepare(), nodes))[places]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
