"""The two sides of a graph whose edges all cross, such as users and the items that they bought."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from sklearn_gsm.graph._graph import Graph

# A tree has two sides by accident. With this many cycles, all of even length, it is no accident.
_MIN_CYCLES = 20
_MAIN_SHARE = 0.9


def find_sides(graph: Graph) -> np.ndarray:
    """For each node 1 or -1, or 0 if its side is unknown. All are 0 if there are no sides."""
    adjacency: sparse.csr_array = graph.adjacency
    is_endpoint = graph._is_endpoint
    if is_endpoint is None:
        n_incoming = np.bincount(adjacency.indices, minlength=graph.n_nodes)
        is_endpoint = np.stack([np.diff(adjacency.indptr), n_incoming]) > 0
    if not is_endpoint.all(axis=0).any():
        return is_endpoint[0].astype(np.int8) - is_endpoint[1]
    return _sides_by_distance(adjacency)


def _sides_by_distance(adjacency: sparse.csr_array) -> np.ndarray:
    """For edges that are listed both ways. It gives sides to the largest component alone."""
    sides, degrees = np.zeros(adjacency.shape[0], dtype=np.int8), np.diff(adjacency.indptr)
    components = connected_components(adjacency, directed=False)[1]
    is_main = components == np.bincount(components, degrees).argmax()
    n_entries = degrees[is_main].sum()
    if n_entries < _MAIN_SHARE * adjacency.nnz or n_entries / 2 - is_main.sum() < _MIN_CYCLES:
        return sides
    distances = dijkstra(adjacency, directed=False, indices=is_main.argmax(), unweighted=True)
    sides[is_main] = 1 - 2 * (distances[is_main] % 2)
    crosses = sides.repeat(degrees) == -sides[adjacency.indices]
    return sides if crosses.all() else np.zeros_like(sides)
