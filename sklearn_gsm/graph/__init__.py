"""Graphs as users hold them, and the NumPy and SciPy work on their structure."""

from sklearn_gsm.graph._graph import Graph
from sklearn_gsm.graph._pagerank import pagerank
from sklearn_gsm.graph._pairs import split_edges

__all__ = ["Graph", "pagerank", "split_edges"]
