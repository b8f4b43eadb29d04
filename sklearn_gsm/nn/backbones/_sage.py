"""GraphSAGE."""

from scipy import sparse

from sklearn_gsm.graph import Relation, mean_operator
from sklearn_gsm.nn.backbones._base import Backbone


class GraphSAGE(Backbone):
    """``D^-1 A x W + x W' + b``: the neighbours' mean beside the node (Hamilton et al. 2017)."""

    name = "sage"
    root_weight = True

    @staticmethod
    def operator(relation: Relation) -> sparse.csr_array:
        return mean_operator(relation.adjacency)
