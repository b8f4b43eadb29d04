"""The backbones, one in each file."""

from typing import Any

from sklearn_gsm.nn.backbones._base import Backbone
from sklearn_gsm.nn.backbones._directed import Directed
from sklearn_gsm.nn.backbones._gat import GAT
from sklearn_gsm.nn.backbones._gcn import GCN
from sklearn_gsm.nn.backbones._ppr import PPR
from sklearn_gsm.nn.backbones._residual import Residual
from sklearn_gsm.nn.backbones._sage import GraphSAGE
from sklearn_gsm.nn.backbones._user import UserBackbone

BACKBONES: list[type[Backbone]] = [GCN, GraphSAGE, GAT, PPR, Directed, Residual]


def backbone_class(backbone: Any) -> type[Backbone]:
    """The class for a backbone's name, or for a user's layer."""
    if callable(backbone):
        return UserBackbone
    return next(each for each in BACKBONES if each.name == backbone)
