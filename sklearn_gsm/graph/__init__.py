"""Graphs as users hold them, and the NumPy and SciPy work on their structure."""

from sklearn_gsm.graph._adjacency import (
    LARGEST_WEIGHT,
    SMALLEST_WEIGHT,
    check_adjacency,
    is_directed,
    same_entries,
    undirected,
)
from sklearn_gsm.graph._collection import merge_graphs
from sklearn_gsm.graph._description import refuse_relations
from sklearn_gsm.graph._edge_table import EdgeTable
from sklearn_gsm.graph._fields import Field, Sampler, Terms, receptive_field, whole_field
from sklearn_gsm.graph._graph import Graph, as_graph
from sklearn_gsm.graph._ids import locate
from sklearn_gsm.graph._normalize import (
    balanced_operator,
    diffusion_operator,
    gcn_operator,
    mean_operator,
    with_self_loops,
)
from sklearn_gsm.graph._pagerank import pagerank
from sklearn_gsm.graph._pairs import hide_edges, shared_neighbors, split_edges
from sklearn_gsm.graph._relations import Relation, merge_relations
