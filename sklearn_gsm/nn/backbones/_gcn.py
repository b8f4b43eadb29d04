"""The graph convolutional network."""

from scipy import sparse

from sklearn_gsm.graph import Relation, gcn_operator
from sklearn_gsm.nn.backbones._base import Backbone


class GCN(Backbone):
    """``D^-1/2 (A + I) D^-1/2 x W + b`` in each layer (Kipf and Welling 2017)."""

    name = "gcn"

    @staticmethod
    def operator(relation: Relation) -> sparse.csr_array:
        return gcn_operator(relation.adjacency)
