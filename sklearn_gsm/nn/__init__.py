"""Torch modules. ``GraphMemory`` and ``SparseOperator`` also work alone, in any model."""

from sklearn_gsm.nn._activations import relu_dropout
from sklearn_gsm.nn._config import TUNABLE, NetworkConfig
from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._layers import Dense
from sklearn_gsm.nn._memory import PAPER_PATHS, GraphMemory
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.nn._random import generator_for, seeded
from sklearn_gsm.nn._receptive_fields import ReceptiveFields
from sklearn_gsm.nn.backbones import BACKBONES, backbone_class
from sklearn_gsm.nn.backbones._base import Backbone, affordable_depth, weight_decay_for
from sklearn_gsm.ops import SparseOperator, cosine_neighbors

__all__ = ["GraphMemory", "SparseOperator", "cosine_neighbors"]
