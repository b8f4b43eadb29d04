"""A graph neural network with a global memory, as scikit-learn estimators."""

from importlib.metadata import version

from sklearn_gsm import datasets, inspection
from sklearn_gsm.estimators import GSMGNNClassifier, GSMGNNRegressor, NodeTransformer
from sklearn_gsm.graph import Graph, pagerank, split_edges
from sklearn_gsm.other_tasks import GraphClassifier, GraphEmbedding, GraphForecaster, LinkPredictor
from sklearn_gsm.utils import cache_info, clear_cache, new_instance

__all__ = [
    "GSMGNNClassifier",
    "GSMGNNRegressor",
    "Graph",
    "GraphClassifier",
    "GraphEmbedding",
    "GraphForecaster",
    "LinkPredictor",
    "NodeTransformer",
    "cache_info",
    "clear_cache",
    "datasets",
    "inspection",
    "pagerank",
    "split_edges",
]
__version__ = version("sklearn-gsm")
