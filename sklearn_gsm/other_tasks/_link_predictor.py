"""Which pairs of nodes should be linked?"""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators import finite
from sklearn_gsm.graph import Graph, as_graph, hide_edges, locate
from sklearn_gsm.other_tasks._embedding import Autoencoding
from sklearn_gsm.other_tasks._links import LinkModel, PairFeatures
from sklearn_gsm.utils import as_column, as_native, check_order, is_mask, is_polars, row_names

_HIDDEN_SHARE, _MAX_HIDDEN = 0.1, 10_000


class LinkPredictor(Autoencoding):
    """Predict the missing edges of a graph. Their direction is ignored.

    A pair is judged by the vectors of ``GraphEmbedding``'s autoencoder, the neighbours that it
    shares, and its degrees. A hidden tenth of the edges shows how much each counts.
    Nodes are named by id, which is the row number in a graph without ids.

    If the edges only ever join two sides, such as users and items, it learns from pairs across
    them and offers only those.

    Parameters
    ----------
    n_components, learning_rate, max_epochs, preprocessing, device, random_state, verbose
        As in ``GraphEmbedding``.

    Attributes
    ----------
    history_ : skorch History
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if the columns have names.

    Examples
    --------
    >>> from sklearn_gsm import datasets, split_edges
    >>> data = datasets.make_node_classification(500, n_classes=10, homophily=0.9, random_state=0)
    >>> rest, pairs, y = split_edges(Graph(data.X, data.adjacency), random_state=0)
    >>> LinkPredictor(random_state=0).fit(rest).score(pairs, y) > 0.8
    True
    """

    __metadata_request__fit: ClassVar = {"adjacency": True}

    def fit(self, X: Any, y: Any = None, *, adjacency: Any = None) -> Self:
        """Learn from the edges of a Graph, or from features and an ``adjacency``. y is ignored."""
        with self._fitting() as trainer:
            graph = as_graph(X, adjacency)
            if len(graph) < graph.n_nodes:
                raise ValueError(
                    "LinkPredictor learns from a whole graph, not from some rows of one. To hold "
                    "edges out, use split_edges(graph), and score(pairs, y)."
                )
            rest, pairs, linked, sides = hide_edges(graph, _HIDDEN_SHARE, _MAX_HIDDEN, trainer.rng)
            preprocessor, encoder = self._train(rest, trainer)

            def signals(source: Graph) -> PairFeatures:
                prepared = preprocessor.transform(source, trainer.device).prepare()
                vectors = finite(encoder.encode(prepared, np.arange(source.n_nodes)))
                return PairFeatures.of(vectors, source.adjacency)

            model = LinkModel.fit(signals(graph), signals(rest), pairs, linked, sides, trainer.rng)
        self._check_columns(graph, reset=True)
        self._model, self._ids = model, graph.node_ids.to_numpy()
        self.history_ = encoder.network.history
        return self

    def decision_function(self, pairs: Any) -> np.ndarray:
        """The log-odds of an edge for each row of an array or table of shape (n_pairs, 2)."""
        check_is_fitted(self)
        pairs = as_native(pairs)
        if not (isinstance(pairs, pd.DataFrame | np.ndarray) or is_polars(pairs)):
            pairs = pd.DataFrame(list(pairs), dtype=object)  # NumPy would unpack tuples as ids.
        if len(pairs.shape) != 2 or pairs.shape[1] != 2:
            raise ValueError(
                f"pairs must have one row of two node ids for each pair, but has shape "
                f"{pairs.shape}. For one pair pass [[a, b]]; transpose an edge_index."
            )
        table = pairs.iloc if isinstance(pairs, pd.DataFrame) else pairs
        ends = [self._locate(table[:, end], "pairs") for end in (0, 1)]
        return self._model.score(np.column_stack(ends))

    def predict_proba(self, pairs: Any) -> np.ndarray:
        """The probabilities of no edge and of an edge, were both equally common among the pairs."""
        return expit(self.decision_function(pairs)[:, None] * [-1, 1])

    def predict(self, pairs: Any) -> np.ndarray:
        """1 for the pairs that look more like an edge than like a random pair, otherwise 0."""
        return (self.decision_function(pairs) > 0).astype(int)

    def score(self, pairs: Any, y: Any) -> float:
        """The ROC AUC, where y is 1 for an edge."""
        check_order(row_names(y), [row_names(pairs)], "y", "Use y.loc[pairs.index].")
        check_consistent_length(scores := self.decision_function(pairs), y)
        return float(roc_auc_score(y, scores))

    def recommend(
        self, nodes: Any, k: int = 10, *, candidates: Any = None, missing_share: float = 0.1
    ) -> pd.DataFrame:
        """For each node, the k likeliest partners that no edge joins to it yet.

        Parameters
        ----------
        nodes : ids, or a Graph
            A Graph stands for its rows in view.
        k : int, default=10
            The most offers for each node.
        candidates : ids, a Graph or None, default=None
            The nodes that may be offered. None is all nodes or, in a graph with two sides, all
            that have an edge. A node of the same side is never offered, and a node without edges
            gets offers only if its candidates are named.
        missing_share : float, default=0.1
            The share of all true edges that the fitted graph is assumed to lack, at random. It
            changes the probabilities, but not the offers.

        Returns
        -------
        recommendations : DataFrame
            The columns "node", "candidate" and "probability", with each node's best first. The
            probability is the chance that the pair is one of the missing edges. A node that is
            linked with nearly all candidates gets fewer than k rows.
        """
        check_is_fitted(self)
        check_scalar(k, "k", Integral, min_val=1)
        check_scalar(
            missing_share, "missing_share", Real, min_val=0, max_val=1, include_boundaries="neither"
        )
        rows = self._select(nodes, "nodes")
        offered = None if candidates is None else self._select(candidates, "candidates")
        nothing = np.empty((0, 2), dtype=int), np.empty(0)
        blocks = self._model.offers(rows, k, offered, missing_share)
        pairs, chances = map(np.concatenate, zip(nothing, *blocks, strict=True))
        self._warn_of_sides(rows, offered)
        columns = dict(zip(["node", "candidate"], self._ids[pairs.T], strict=True))
        return pd.DataFrame(columns).assign(probability=chances)

    def _warn_of_sides(self, rows: np.ndarray, offered: np.ndarray | None) -> None:
        sides = self._model.sides
        if offered is None:
            left_out = rows[(sides[rows] == 0) & sides.any()]
            cause = "their side is unknown, as it is without edges. Name their candidates="
        else:
            on_offer = sides[offered]
            shared_side = on_offer[0] if len(np.unique(on_offer)) == 1 else 0
            left_out = rows[sides[rows] * shared_side > 0]
            cause = "all the candidates are on their own side"
        if len(left_out):
            warnings.warn(
                f"The graph's edges join two sides. {len(left_out):,} node(s), such as "
                f"{self._ids[left_out[:1]].tolist()[0]!r}, get no offers: {cause}.",
                stacklevel=3,
            )

    def _select(self, nodes: Any, name: str) -> np.ndarray:
        nodes = nodes.ids if isinstance(nodes, Graph) else as_native(nodes)
        is_single = isinstance(nodes, tuple) and nodes in pd.Index(self._ids, tupleize_cols=False)
        is_single |= not pd.api.types.is_list_like(nodes)
        ids = as_column([nodes] if is_single else list(nodes) if isinstance(nodes, set) else nodes)
        if is_mask(ids.to_numpy(), len(self._ids)):
            raise _mask_error(name)
        return self._locate(ids, name)

    def _locate(self, ids: Any, name: str) -> np.ndarray:
        if pd.api.types.infer_dtype(ids) == "boolean":
            raise _mask_error(name)
        return locate(pd.Index(self._ids, tupleize_cols=False), ids, name)


def _mask_error(name: str) -> ValueError:
    return ValueError(f"{name} must hold node ids, not a mask. Use graph[mask].ids.")
