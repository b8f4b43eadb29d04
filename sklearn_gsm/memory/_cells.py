"""Ego-graphs, cut out of a graph together with their own features and edges."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sklearn_gsm.utils import Features, Matrix, saved

MAX_CELL_SIZE = 128


@saved("cells", "nodes offsets features adjacency")
@dataclass(frozen=True)
class Cells:
    """Ego-graphs side by side. Cell j is rows ``offsets[j]:offsets[j + 1]``, its centre first.

    ``nodes`` has the rows' numbers in the source graph, and ``adjacency`` is block-diagonal.
    """

    nodes: np.ndarray
    offsets: np.ndarray
    features: Matrix
    adjacency: sparse.csr_array

    @property
    def centers(self) -> np.ndarray:
        """The node at the centre of each cell."""
        return self.nodes[self.offsets[:-1]]


def cut_cells(
    features: Features,
    adjacency: sparse.csr_array,
    centers: np.ndarray,
    n_hops: int,
    rng: np.random.Generator,
) -> Cells:
    """Copy each centre's ego-graph; past ``MAX_CELL_SIZE`` nodes, its outer ring is sampled."""
    members = [_ego_nodes(adjacency, center, n_hops, rng) for center in centers]
    nodes = np.concatenate(members)
    offsets = np.cumsum([0, *map(len, members)])
    edges = sparse.block_diag([adjacency[cell][:, cell] for cell in members], format="csr")
    return Cells(nodes, offsets, features[nodes], sparse.csr_array(edges))


def _ego_nodes(
    adjacency: sparse.csr_array, center: int, n_hops: int, rng: np.random.Generator
) -> np.ndarray:
    """The centre, followed by one ring of nodes for each hop."""
    nodes = ring = np.array([center])
    for _ in range(n_hops):
        ring = np.setdiff1d(adjacency[ring].indices, nodes)
        room = MAX_CELL_SIZE - len(nodes)
        if len(ring) > room:
            ring = np.sort(rng.choice(ring, room, replace=False))
        nodes = np.concatenate([nodes, ring])
    return nodes
