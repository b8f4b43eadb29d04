"""Receptive fields: the nodes that can influence some rows within a number of hops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass
class Field:
    """Nodes ordered by their distance from the rows, so that each layer's output is a prefix.

    ``sizes[h]`` nodes lie within ``h`` hops. ``positions`` maps a node to its place in ``nodes``.
    """

    nodes: np.ndarray
    sizes: list[int]
    positions: np.ndarray

    def block(self, matrix: sparse.csr_array, hop: int) -> sparse.csr_array:
        """The part of ``matrix`` by which nodes within ``hop`` hops gather from one hop further."""
        rows = matrix[self.nodes[: self.sizes[hop]]]
        parts = (rows.data, self.positions[rows.indices], rows.indptr)
        return sparse.csr_array(parts, shape=(self.sizes[hop], self.sizes[hop + 1]))


def receptive_field(
    matrices: Sequence[sparse.csr_array], rows: np.ndarray, n_hops: int, n_nodes: int
) -> Field:
    """Follow the entries of all ``matrices`` from ``rows``, which must be distinct."""
    positions = np.full(n_nodes, -1, dtype=np.int32)
    positions[rows] = np.arange(len(rows))
    rings, sizes = [rows], [len(rows)]
    for _ in range(n_hops):
        reached = np.zeros(n_nodes, dtype=bool)
        for matrix in matrices:
            reached[matrix[rings[-1]].indices] = True
        ring = np.flatnonzero(reached & (positions < 0))
        positions[ring] = sizes[-1] + np.arange(len(ring))
        rings.append(ring)
        sizes.append(sizes[-1] + len(ring))
    return Field(np.concatenate(rings), sizes, positions)
