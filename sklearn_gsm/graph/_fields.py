"""Receptive fields: the nodes that can influence some rows within a number of hops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

# The matrices whose products a layer adds up. None stands for the identity: a node's own row.
Terms = Sequence[sparse.csr_array | None]

_MAX_FAN_OUT = 16
_EDGES_A_ROW = 400  # in each hop of a sampled field


@dataclass
class Field:
    """Nodes ordered by their distance from the rows, so that each layer's output is a prefix.

    ``sizes[h]`` nodes lie within ``h`` hops. The ``terms`` are numbered like ``nodes``.
    """

    nodes: np.ndarray
    sizes: list[int]
    terms: Terms

    def block(self, term: sparse.csr_array, hop: int) -> sparse.csr_array:
        """The part of a term by which nodes within ``hop`` hops gather from one hop further."""
        shape = self.sizes[hop], self.sizes[hop + 1]
        if shape == term.shape:
            return term
        offsets = term.indptr[: shape[0] + 1]
        parts = (term.data[: offsets[-1]], term.indices[: offsets[-1]], offsets)
        return sparse.csr_array(parts, shape=shape)

    def flattened(self) -> Field:
        """Every node at every layer: for layers that take a graph, not a block of one."""
        size = len(self.nodes)
        for term in self.terms:
            if term is not None and term.shape != (size, size):
                term.resize((size, size))
        return Field(self.nodes, [size] * len(self.sizes), self.terms)


@dataclass
class Sampler:
    """Thins out each node's edges. With ``rescale``, sums over them stay right on average."""

    rng: np.random.Generator
    rescale: bool = True

    def take(self, matrix: sparse.csr_array, ring: np.ndarray, fan_out: int) -> sparse.csr_array:
        """Evenly spaced entries from a random start: no repeats, and a hub costs no more."""
        starts = matrix.indptr[ring]
        degrees = matrix.indptr[ring + 1] - starts
        counts = np.minimum(degrees, fan_out)
        offsets = np.pad(counts.cumsum(dtype=np.int32), (1, 0))
        steps = np.arange(offsets[-1], dtype=np.int64) - offsets[:-1].repeat(counts)
        shifts = self.rng.integers(np.maximum(degrees, 1)).repeat(counts)
        places = (steps * degrees.repeat(counts) + shifts) // counts.repeat(counts)
        taken = starts.repeat(counts) + places
        values = matrix.data[taken]
        if self.rescale:
            values *= (degrees / np.maximum(counts, 1)).repeat(counts)
        parts = (values, matrix.indices[taken], offsets)
        return sparse.csr_array(parts, shape=(len(ring), matrix.shape[1]))


def receptive_field(
    terms: Terms, rows: np.ndarray, n_hops: int, n_nodes: int, sampler: Sampler | None = None
) -> Field:
    """Follow the entries of all ``terms`` from ``rows``, which must be distinct."""
    is_whole = len(rows) == n_nodes and sampler is None and (np.diff(rows) > 0).all()
    if is_whole or all(term is None for term in terms):
        return Field(rows, [len(rows)] * (n_hops + 1), terms)
    matrices = [term for term in terms if term is not None]
    positions = np.full(n_nodes, -1, dtype=np.int32)
    positions[rows] = np.arange(len(rows))
    rings, sizes, pieces = [rows], [len(rows)], []
    for _ in range(n_hops):
        ring, reached = rings[-1], np.zeros(n_nodes, dtype=bool)
        fan_out = int(np.clip(_EDGES_A_ROW * len(rows) // max(len(ring), 1), 1, _MAX_FAN_OUT))
        pieces.append([sampler.take(m, ring, fan_out) if sampler else m[ring] for m in matrices])
        for piece in pieces[-1]:
            reached[piece.indices] = True
        rings.append(np.flatnonzero(reached & (positions < 0)))
        positions[rings[-1]] = sizes[-1] + np.arange(len(rings[-1]))
        sizes.append(sizes[-1] + len(rings[-1]))
    stacked = (sparse.vstack(by_ring, format="csr") for by_ring in zip(*pieces, strict=True))
    local = (_renumbered(matrix, positions, sizes[-1]) for matrix in stacked)
    return Field(np.concatenate(rings), sizes, [t if t is None else next(local) for t in terms])


def whole_field(terms: Terms, rows: np.ndarray, n_hops: int, n_nodes: int) -> Field:
    """Every node at every layer, ``rows`` first: for layers whose reach is unknown."""
    nodes = np.concatenate([rows, np.setdiff1d(np.arange(n_nodes), rows, assume_unique=True)])
    return Field(nodes, [n_nodes] * (n_hops + 1), receptive_field(terms, nodes, 1, n_nodes).terms)


def _renumbered(matrix: sparse.csr_array, positions: np.ndarray, width: int) -> sparse.csr_array:
    parts = (matrix.data, positions[matrix.indices], matrix.indptr)
    return sparse.csr_array(parts, shape=(matrix.shape[0], width))
