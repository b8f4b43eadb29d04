"""Torch modules. ``GraphMemory`` and ``SparseOperator`` also work alone, in any model."""

from sklearn_gsm.nn._memory import GraphMemory
from sklearn_gsm.nn._neighbors import cosine_neighbors
from sklearn_gsm.nn._sparse import SparseOperator

__all__ = ["GraphMemory", "SparseOperator", "cosine_neighbors"]
