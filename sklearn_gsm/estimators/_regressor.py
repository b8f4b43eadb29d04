"""The node regressor."""

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from sklearn_gsm.estimators._node_estimator import NodeEstimator


class GSMGNNRegressor(RegressorMixin, NodeEstimator):
    """Predict one or several numbers for each node, with a GNN that has a global memory.

    It is ``GSMGNNClassifier`` with the squared error as its loss, and takes the same parameters
    except ``class_weight``. Only None and NaN mark unlabelled rows; -1 is a value like any other.

    Each column of y is standardised, so results do not depend on its unit or offset. One or two
    values that lie over ten times the others' range away from them count as the nearest of those.

    Attributes
    ----------
    transduction_ : ndarray
        The prediction for every node of the fitted graph.
    candidates_ : DataFrame
        Each candidate's share of the blend, and its R² and squared error on held-out labels. The
        error is that of the standardised y, summed over its columns.
    memory_ : sklearn_gsm.inspection.Memory or None
        Each cell's medoid, value and ego-graph by id, and the weights of the gate and the views.
    backbone_, choices_, columns_, history_, n_iter_, n_features_in_, feature_names_in_
        As in ``GSMGNNClassifier``.

    Examples
    --------
    >>> from sklearn_gsm import Graph, datasets
    >>> data = datasets.make_node_classification(400, label_rate=0.2, random_state=0)
    >>> graph, known, price = Graph(data.X, data.adjacency), data.label_mask, 100 + 20.0 * data.y
    >>> model = GSMGNNRegressor(random_state=0).fit(graph[known], price[known])
    >>> model.score(graph[~known], price[~known]) > 0.7
    True
    """

    score = NodeEstimator.score  # The mixin's would know nothing of masks and edges.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
