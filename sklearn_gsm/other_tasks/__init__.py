"""Embeddings, links, whole graphs and forecasts: each estimator beside its model."""

from sklearn_gsm.other_tasks._embedding import GraphEmbedding
from sklearn_gsm.other_tasks._forecaster import GraphForecaster
from sklearn_gsm.other_tasks._graph_classifier import GraphClassifier
from sklearn_gsm.other_tasks._link_predictor import LinkPredictor
