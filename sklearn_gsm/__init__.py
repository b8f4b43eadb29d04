"""A graph neural network with a global memory, as a scikit-learn classifier."""

from importlib.metadata import version

from sklearn_gsm import datasets
from sklearn_gsm.estimators import GSMGNNClassifier, NodeTransformer
from sklearn_gsm.graph import Graph, pagerank
from sklearn_gsm.graph._cache import cache_info, clear_cache

__all__ = [
    "GSMGNNClassifier",
    "Graph",
    "NodeTransformer",
    "cache_info",
    "clear_cache",
    "datasets",
    "pagerank",
]
__version__ = version("sklearn-gsm")

# Saved models refer to classes by these paths, which outlive any move of the code.
for _public in (GSMGNNClassifier, Graph, NodeTransformer):
    _public.__module__ = __name__
