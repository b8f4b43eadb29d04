"""A graph neural network with a global memory, as a scikit-learn classifier."""

from importlib.metadata import version

from sklearn_gsm import datasets, inspection
from sklearn_gsm.estimators import (
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    GSMGNNClassifier,
    LinkPredictor,
    NodeTransformer,
)
from sklearn_gsm.graph import Graph, pagerank, split_edges
from sklearn_gsm.graph._cache import cache_info, clear_cache
from sklearn_gsm.graph._pickling import new_instance as new_instance

__all__ = [
    "GSMGNNClassifier",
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
