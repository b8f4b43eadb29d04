"""Spectral coordinates: the leading eigenvectors of a normalised adjacency."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sklearn_gsm.graph import balanced_operator

N_POSITIONS, _N_SPARE = 16, 8
# If all the wanted eigenvalues lie above this, walks mix slowly, as they do on a map.
_SLOW_MIXING = 0.8
_LARGE_COMPONENT = 0.05  # of the nodes
_MAX_PRODUCTS = 400


def spectral_positions(edges: sparse.csr_array) -> np.ndarray:
    """For each node of undirected edges, a vector of length 1, or of zeros if it has no edge."""
    degrees = edges.sum(axis=1)
    # Padded degrees keep small components from taking up the leading coordinates.
    damping = sparse.diags_array((degrees + degrees.mean() + 1) ** -0.5)
    vectors, values, _ = randomized_svd(damping @ edges @ damping, N_POSITIONS, random_state=0)
    positions = normalize(vectors * values * (degrees > 0)[:, None])
    # On a map the padding ties each eigenvector to one dense spot, and a few products find none.
    components = connected_components(edges, directed=False)[1]
    sizes = np.bincount(components)[components]
    large = np.flatnonzero(sizes >= max(_LARGE_COMPONENT * len(sizes), 10 * N_POSITIONS))
    if len(large) and (smooth := _smoothest_vectors(edges[large][:, large])) is not None:
        positions = np.hstack([positions, np.zeros_like(positions)])
        positions[large, N_POSITIONS:] = normalize(smooth)
    return normalize(positions).astype(np.float32)


def _smoothest_vectors(edges: sparse.csr_array) -> np.ndarray | None:
    """The leading eigenvectors of ``D^-1/2 A D^-1/2`` or, unless walks mix slowly, None.

    It is subspace iteration with Chebyshev filters (Zhou et al. 2006), which damp the eigenvalues
    below the subspace's lowest in about the square root of the products that plain powers need.
    """
    step, size = balanced_operator(edges.astype(np.float32)), N_POSITIONS + _N_SPARE
    vectors = np.random.default_rng(0).standard_normal((edges.shape[0], size), dtype=np.float32)
    lowest, gap, n_products = 0.0, np.inf, 0
    while n_products < _MAX_PRODUCTS:
        # A higher degree would let the first vector swamp the others' digits.
        degree = int(np.clip(5 / np.sqrt(max(1 - lowest, 1e-6)), 6, 100))
        shifted = (2 * step + (1 - lowest) * sparse.eye_array(step.shape[0])) / (1 + lowest)
        shifted, n_products = shifted.astype(np.float32), n_products + degree
        previous, vectors = vectors, shifted @ vectors
        for _ in range(degree - 1):
            previous, vectors = vectors, 2 * (shifted @ vectors) - previous
        basis = np.linalg.qr(vectors)[0]
        values, rotation = np.linalg.eigh(basis.T @ (step @ basis))
        vectors, lowest, before, gap = basis @ rotation, float(values[0]), gap, 1 - values[_N_SPARE]
        if 1 - gap < _SLOW_MIXING:
            return None
        if gap > 0.98 * before:
            break
    return vectors[:, _N_SPARE:]
