"""The scikit-learn estimators."""

from sklearn_gsm.estimators._classifier import GSMGNNClassifier
from sklearn_gsm.estimators._embedding import GraphEmbedding
from sklearn_gsm.estimators._forecaster import GraphForecaster
from sklearn_gsm.estimators._graph_classifier import GraphClassifier
from sklearn_gsm.estimators._link_predictor import LinkPredictor
from sklearn_gsm.estimators._node_transformer import NodeTransformer

__all__ = [
    "GSMGNNClassifier",
    "GraphClassifier",
    "GraphEmbedding",
    "GraphForecaster",
    "LinkPredictor",
    "NodeTransformer",
]
