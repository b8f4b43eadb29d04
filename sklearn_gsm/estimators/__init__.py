"""The scikit-learn estimators."""

from sklearn_gsm.estimators._classifier import GSMGNNClassifier
from sklearn_gsm.estimators._node_transformer import NodeTransformer

__all__ = ["GSMGNNClassifier", "NodeTransformer"]
