"""The unit of the edge weights, and whether later graphs were built like the fitted one."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import LARGEST_WEIGHT, SMALLEST_WEIGHT, same_entries
from sklearn_gsm.utils import draw_rows, saved, thresholds

_N_SAMPLED, _N_KEPT = 2000, 100
# A few edges of a new kind change little, and a few edges can all be heavy or light by chance.
_GAINED_SHARE, _GAINED_COUNT = 0.05, 10
_OTHER_UNIT, _EDGES_FOR_UNIT = 10.0, 100

_REBUILD = "Build this graph as the fitted one was built, or fit again on graphs like this one."


@saved(
    "edge scaling",
    "is_automatic unit quartiles weighted_share one_way_share one_way_edges typical_range",
)
@dataclass
class EdgeScaling:
    """Divides weights by those of a typical node, since self-loops weigh 1 whatever the unit.

    Attributes
    ----------
    is_automatic : bool
        If False, weights are only checked.
    unit : float
        The median over the fitted nodes of their mean edge weight.
    quartiles : ndarray of shape (5,)
        The fitted weights' quartiles and extremes, in that unit.
    weighted_share, one_way_share : float
        The shares of the fitted edges that do not have the median weight, and that lack an equal
        edge in the other direction. NaN if later graphs may have any share.
    one_way_edges : ndarray of shape (2, n_edges)
        A sample of the latter, as ids.
    typical_range : ndarray of shape (2,)
        The lowest and the highest median weight that one of the fitted graphs can have had.
    """

    is_automatic: bool
    unit: float
    quartiles: np.ndarray
    weighted_share: float
    one_way_share: float
    one_way_edges: np.ndarray
    typical_range: np.ndarray

    @classmethod
    def fit(cls, adjacency: sparse.csr_array, automatic: bool, ids: pd.Index | None) -> Self:
        """Without the nodes' ``ids``, the direction of edges is not checked."""
        sample = _Sample(adjacency, adjacency.shape[0])
        unit, quartiles = _unit_and_quartiles(adjacency)
        is_one_way = sample.is_one_way[:0] if ids is None else sample.is_one_way
        places = np.flatnonzero(is_one_way)
        ends = sample.ends[:, places[draw_rows(len(places), _N_KEPT)]]
        one_way_edges = ends if ids is None else ids.to_numpy()[ends]
        shares = _share(sample.is_weighted), _share(is_one_way)
        return cls(
            automatic, unit, quartiles, *shares, one_way_edges, np.full(2, quartiles[2] * unit)
        )

    @classmethod
    def fit_collection(
        cls, adjacency: sparse.csr_array, offsets: np.ndarray, automatic: bool
    ) -> Self:
        """For graphs side by side. Later ones must have only what all or none of these have."""
        scaling = cls.fit(adjacency, automatic, pd.RangeIndex(adjacency.shape[0]))
        starts = adjacency.indptr[offsets]
        has_edges = np.diff(starts) > 0
        lowest, highest = (
            extreme.reduceat(adjacency.data, starts[:-1][has_edges])
            for extreme in (np.minimum, np.maximum)
        )
        is_directed = np.diff((adjacency != adjacency.T).indptr[offsets])[has_edges] > 0
        # The sample can miss a rare kind of graph, so these look at every graph.
        if adjacency.nnz and lowest.min() < highest.max() and (lowest == highest).any():
            scaling.weighted_share = np.nan
        if is_directed.any() and not is_directed.all():
            scaling.one_way_share = np.nan
        scaling.one_way_edges = scaling.one_way_edges[:, :0]
        if adjacency.nnz:
            scaling.typical_range = np.array([lowest.min(), highest.max()], dtype=np.float64)
        return scaling

    @property
    def divisor(self) -> float:
        return self.unit if self.is_automatic else 1.0

    def transform(
        self, adjacency: sparse.csr_array, ids: pd.Index, fitted: sparse.csr_array | None = None
    ) -> sparse.csr_array:
        """The weights in the fitted unit. ``fitted`` is this method's result in the fit."""
        scaled = divided(adjacency, self.divisor)
        if fitted is not None and same_entries(scaled, fitted):
            return fitted
        # New nodes may be attached in any way, so only the edges among the first rows are judged.
        sample = _Sample(adjacency, (adjacency if fitted is None else fitted).shape[0])
        self._check_kind(sample, self._is_reversed(adjacency, ids))
        if fitted is not None:
            _warn_of_lost_edges(adjacency, fitted)
        unit, quartiles = _unit_and_quartiles(adjacency)
        if self.is_automatic and np.allclose(quartiles, self.quartiles, rtol=1e-5, atol=0):
            return scaled if unit == self.unit else divided(adjacency, unit)  # Only another unit.
        self._check_unit(sample.weights)
        return scaled

    def _check_unit(self, weights: np.ndarray) -> None:
        if len(weights) < _EDGES_FOR_UNIT:
            return
        typical, fitted = float(np.median(weights)), self.quartiles[2] * self.unit
        lowest, highest = self.typical_range
        if not lowest / _OTHER_UNIT < typical < highest * _OTHER_UNIT:
            raise ValueError(
                f"The edge weights are typically {typical:.3g}, but were {fitted:.3g} in fit. Give "
                "them in the same unit, or fit again."
            )

    def _check_kind(self, sample: _Sample, is_reversed: bool) -> None:
        cause = None
        if _is_lost(self.weighted_share, sample.is_weighted):
            cause = "on weighted edges, but these all weigh the same. Was weight= left out?"
        elif _is_gained(self.weighted_share, sample.is_weighted):
            cause = "without edge weights, but these edges have some. Was weight= added?"
        elif _is_lost(self.one_way_share, sample.is_one_way):
            cause = "on directed edges, but these are undirected. Was directed=True left out?"
        elif _is_gained(self.one_way_share, sample.is_one_way):
            cause = "on undirected edges, but these are directed. Was directed=True added?"
        elif is_reversed:
            cause = "on these edges in the opposite direction. Are the endpoints swapped?"
        if cause is not None:
            raise ValueError(f"The model was fitted {cause} {_REBUILD}")

    def _is_reversed(self, adjacency: sparse.csr_array, ids: pd.Index) -> bool:
        if not self.one_way_edges.size:
            return False
        wanted = pd.Index(self.one_way_edges.ravel(), tupleize_cols=False)
        ends = ids.get_indexer(wanted).reshape(2, -1)
        ends = ends[:, (ends >= 0).all(axis=0)]
        if ends.shape[1] < 4:
            return False
        return np.mean((adjacency[*ends] == 0) & (adjacency[*ends[::-1]] > 0)) > 0.9


class _Sample:
    """Random edges among the first ``n_nodes``, self-loops aside."""

    def __init__(self, adjacency: sparse.csr_array, n_nodes: int) -> None:
        offsets = adjacency.indptr[: n_nodes + 1]
        entries = draw_rows(int(offsets[-1]), _N_SAMPLED).astype(offsets.dtype)
        rows, columns = offsets.searchsorted(entries, "right") - 1, adjacency.indices[entries]
        kept = (columns < n_nodes) & (rows != columns)
        self.ends, self.weights = np.stack([rows, columns])[:, kept], adjacency.data[entries[kept]]
        self.is_weighted = self.is_one_way = np.zeros(0, dtype=bool)
        if kept.any():
            median = np.quantile(self.weights, 0.5, method="lower")
            self.is_weighted = ~np.isclose(self.weights, median, rtol=1e-5, atol=0)
            twins = adjacency[*self.ends[::-1]]
            self.is_one_way = ~np.isclose(self.weights, twins, rtol=1e-5, atol=0)


def _warn_of_lost_edges(adjacency: sparse.csr_array, fitted: sparse.csr_array) -> None:
    """A part of the graph has few edges by nature, so only a graph as large as before counts."""
    is_as_large = adjacency.shape[0] >= 0.9 * fitted.shape[0]
    if is_as_large and fitted.nnz >= _EDGES_FOR_UNIT and adjacency.nnz < 0.1 * fitted.nnz:
        warnings.warn(
            f"This graph has {adjacency.nnz:,} entries in its adjacency, where the fitted one had "
            f"{fitted.nnz:,}. Check that all its edges were read.",
            stacklevel=2,
        )


def divided(adjacency: sparse.csr_array, unit: float) -> sparse.csr_array:
    """The same edges, with their weights in ``unit``."""
    if unit == 1:
        return adjacency
    weights = (adjacency.data / np.float64(unit)).clip(SMALLEST_WEIGHT, LARGEST_WEIGHT)
    parts = (weights.astype(np.float32), adjacency.indices, adjacency.indptr)
    return sparse.csr_array(parts, shape=adjacency.shape)


def _unit_and_quartiles(adjacency: sparse.csr_array) -> tuple[float, np.ndarray]:
    weights, counts = adjacency.data, np.diff(adjacency.indptr)
    if not len(weights) or weights.min() == weights.max():
        return float(weights[0]) if len(weights) else 1.0, np.ones(5)
    sums = np.add.reduceat(weights, adjacency.indptr[:-1][counts > 0], dtype=np.float64)
    unit = float(np.median(sums / counts[counts > 0]))
    return unit, np.quantile(weights, np.linspace(0, 1, 5), method="lower") / np.float64(unit)


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else np.nan


def _is_lost(fitted_share: float, flags: np.ndarray) -> bool:
    """An undirected edge is stored twice, so only half of the flags are evidence."""
    return not flags.any() and (1 - fitted_share) ** (len(flags) / 2) < thresholds.UNLIKELY


def _is_gained(fitted_share: float, flags: np.ndarray) -> bool:
    is_common = flags.sum() >= min(_GAINED_COUNT, len(flags) / 2 + 1)
    return fitted_share == 0 and is_common and _share(flags) >= _GAINED_SHARE
