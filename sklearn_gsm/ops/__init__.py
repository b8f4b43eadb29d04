"""Torch operations without parameters: sparse products, propagation and neighbour search."""

from sklearn_gsm.ops._neighbors import cosine_neighbors
from sklearn_gsm.ops._propagation import propagate
from sklearn_gsm.ops._sparse import (
    CPU,
    LazyMatrix,
    Operand,
    SparseOperator,
    rows_operand,
    times,
    to_operand,
    to_tensor,
)
