"""Load a graph from a file, or generate one."""

from sklearn_gsm.datasets._npz import load_npz
from sklearn_gsm.datasets._synthetic import make_node_classification

__all__ = ["load_npz", "make_node_classification"]
