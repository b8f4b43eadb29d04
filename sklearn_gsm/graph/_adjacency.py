"""Check an adjacency matrix and bring it to one form."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.utils import as_csr, as_native, cached, check_order, is_reordered

# Weights are summed in float32.
SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-30, 1e25


def check_adjacency(adjacency: Any, n_nodes: int | None = None) -> sparse.csr_array:
    """A float32 CSR copy without zeros. Repeated numbers add up; a repeated True counts once."""
    if hasattr(adjacency, "node_ids"):
        raise TypeError("A matrix is needed here, not a Graph. Pass graph.adjacency.")
    matrix = as_native(adjacency)
    if not sparse.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim != 2:
        raise ValueError(
            f"adjacency must be a square matrix, but got a {type(adjacency).__name__} of shape "
            f"{matrix.shape}. For other forms use Graph.from_tables, Graph.from_networkx or "
            "Graph.from_pyg."
        )
    _check_shape(matrix, matrix.shape[0] if n_nodes is None else n_nodes)
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"adjacency must hold real numbers, but its type is {matrix.dtype}.")
    if sparse.issparse(matrix) and matrix.format != "csr":
        matrix = matrix.tocoo()
    check_axes(adjacency)
    _check_weights(matrix)
    result = as_csr(matrix, np.float32)
    if matrix.dtype == bool:
        result.data[:] = 1
    return result


def check_axes(adjacency: Any) -> None:
    """Refuse a DataFrame whose rows and columns are in different orders."""
    if not isinstance(adjacency, pd.DataFrame):
        return
    what, fix = "Each column of the adjacency", "Use adjacency.loc[names, names]."
    if is_reordered(adjacency.columns, adjacency.index):
        raise ValueError(
            "The adjacency names its rows and its columns in different orders, but row i and "
            f"column i must stand for the same node. {fix}"
        )
    check_order(adjacency.columns, [adjacency.index], what, fix)


def _check_shape(matrix: Any, n_nodes: int) -> None:
    height, width = matrix.shape
    if height == width == n_nodes:
        return
    problem = (
        f"adjacency has shape {matrix.shape}, but {n_nodes} nodes need ({n_nodes}, {n_nodes})."
    )
    if not sparse.issparse(matrix) and height != width and min(height, width) in (2, 3):
        fix = (
            "It looks like an edge list. Use Graph.from_tables(nodes, edges, ...), or "
            "scipy.sparse.coo_array((weights, (sources, targets)), shape=(n, n))."
        )
    elif width > n_nodes and height in (n_nodes, width):
        fix = (
            "If cross-validation or a split cut the rows, let them carry the graph: "
            "graph = Graph(X, A); search.fit(graph[mask], y[mask])."
        )
    else:
        fix = "Row i and column i must both stand for row i of X."
    raise ValueError(f"{problem} {fix}")


def _check_weights(matrix: Any) -> None:
    weights = matrix.data if sparse.issparse(matrix) else matrix.ravel()
    bad = ~((weights >= 0) & (weights <= np.float64(LARGEST_WEIGHT)))
    if bad.any():
        first = bad.argmax()
        matrix = matrix.tocoo() if sparse.issparse(matrix) else matrix
        row, column = (
            (matrix.row[first], matrix.col[first])
            if sparse.issparse(matrix)
            else divmod(first, matrix.shape[1])
        )
        raise ValueError(
            f"adjacency[{row}, {column}] is {weights[first]}. Edge weights must be finite, not "
            f"negative and at most {LARGEST_WEIGHT:g}. Drop those edges or rescale the weights."
        )
    if 0 < float(weights.max(initial=0)) < SMALLEST_WEIGHT:
        raise ValueError(
            f"All edge weights are below {SMALLEST_WEIGHT:g}, where they would be rounded to "
            "zero. Rescale them: adjacency / adjacency.max()."
        )


def undirected(adjacency: sparse.csr_array) -> sparse.csr_array:
    """1 wherever an edge leads in either direction."""
    return ((adjacency + adjacency.T) > 0).astype(np.float64)


def same_entries(first: sparse.csr_array, second: sparse.csr_array) -> bool:
    """For matrices in the form that ``check_adjacency`` gives."""
    parts = ("indptr", "indices", "data")
    return first is second or all(
        np.array_equal(getattr(first, part), getattr(second, part)) for part in parts
    )


@cached
def is_directed(adjacency: sparse.csr_array) -> bool:
    """Whether some edge lacks a twin of the same weight, rounding aside."""
    reverse = adjacency.T.tocsr()
    return not (
        np.array_equal(adjacency.indptr, reverse.indptr)
        and np.array_equal(adjacency.indices, reverse.indices)
        and np.allclose(adjacency.data, reverse.data, rtol=1e-5, atol=0)
    )
