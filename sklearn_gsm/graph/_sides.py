"""The two sides of a graph whose edges all cross, such as users and the items that they bought."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from sklearn_gsm.graph._graph import Graph

# A tree has two sides by accident. With this many cycles, all of even length, it is no accident.
_MIN_CYCLES = 20
_MAIN_SHARE = 0.9
# Of the edges, so few may have a node in the wrong column.
_STRAY_SHARE = 0.002


def find_sides(graph: Graph) -> np.ndarray:
    """For each node 1 or -1, or 0 if its side is unknown. All are 0 if there are no sides."""
    adjacency: sparse.csr_array = graph.adjacency
    counts = graph._endpoint_counts
    if counts is None:
        n_incoming = np.bincount(adjacency.indices, minlength=graph.n_nodes)
        counts = np.stack([np.diff(adjacency.indptr), n_incoming])
    if counts.min(axis=0).sum() <= _STRAY_SHARE * counts[0].sum():
        sides = np.sign(counts[0] - counts[1] + 0.5 * counts.any(axis=0)).astype(np.int8)
    else:
        sides = _sides_by_distance(adjacency)
    # Where every pair across is linked, as in a star, only other pairs can be missing.
    first, second = np.flatnonzero(sides > 0), np.flatnonzero(sides < 0)
    n_across = (adjacency[first][:, second] + adjacency[second][:, first].T).nnz
    return sides if n_across < len(first) * len(second) else np.zeros_like(sides)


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
