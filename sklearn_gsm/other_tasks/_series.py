"""Series on nodes as windows for a network: scaled, and convolved over the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from sklearn_gsm.graph import is_directed, mean_operator
from sklearn_gsm.utils import saved

_LOUDEST = 6.0  # standard deviations that a node may pass on to its neighbours


@saved("series scaling", "in_steps mean scale is_live operators")
@dataclass
class SeriesScaling:
    """Each node's distance from its mean or, with ``in_steps``, from its previous value.

    A node that never moved has no scale of its own. It borrows the median, and nobody reads it.
    """

    in_steps: bool
    mean: np.ndarray
    scale: np.ndarray
    is_live: np.ndarray
    operators: list[sparse.csr_array]

    @classmethod
    def fit(cls, series: np.ndarray, adjacency: sparse.csr_array, in_steps: bool) -> Self:
        frame = pd.DataFrame(series)
        mean = frame.mean()
        deviations = frame.ffill().diff() if in_steps else frame - mean
        scale = deviations.pow(2).mean().pow(0.5)
        is_live = (scale > 1e-12 * mean.abs()).to_numpy()
        mean, scale = (
            values.fillna(values.median()).fillna(default).to_numpy()
            for values, default in [(mean, 0.0), (scale.where(is_live), 1.0)]
        )
        directions = [adjacency, adjacency.T] if is_directed(adjacency) else [adjacency]
        operators = [mean_operator(sparse.csr_array(edges * is_live)) for edges in directions]
        return cls(in_steps, mean, scale, is_live, operators)

    @property
    def n_channels(self) -> int:
        return 1 + 2 * len(self.operators)


class Windows:
    """The examples of a series, numbered by time and then by node.

    Each has the window before its time, and the ``horizon`` values from it on as targets. A gap
    repeats the value before it in a window, and stays a gap in the targets.
    """

    def __init__(
        self, series: np.ndarray, scaling: SeriesScaling, max_lags: int, horizon: int
    ) -> None:
        self.scaling, self.max_lags, self.horizon = scaling, max_lags, horizon
        self.n_times, self.n_nodes = series.shape
        self.values = np.pad(series, [(0, horizon), (0, 0)], constant_values=np.nan)
        filled = pd.DataFrame(np.pad(series, [(1, 0), (0, 0)], constant_values=np.nan)).ffill()
        # Row t is what the values at time t are measured from.
        self.origins = (
            filled.to_numpy() if scaling.in_steps else np.broadcast_to(scaling.mean, filled.shape)
        )
        own = np.nan_to_num((filled.to_numpy()[1:] - self.origins[:-1]) / scaling.scale).T
        near = [operator @ own.clip(-_LOUDEST, _LOUDEST) for operator in scaling.operators]
        far = [operator @ values for operator, values in zip(scaling.operators, near, strict=True)]
        channels = np.stack([own, *near, *far], dtype=np.float32).T
        self.channels = np.pad(channels, [(max_lags, 0), (0, 0), (0, 0)])

    def between(self, start: int, end: int) -> np.ndarray:
        return np.arange(start * self.n_nodes, end * self.n_nodes)

    def draw(self, start: int, end: int, size: int, rng: np.random.Generator) -> np.ndarray:
        count = (end - start) * self.n_nodes
        return start * self.n_nodes + rng.choice(count, min(size, count), replace=False)

    def inputs(self, numbers: np.ndarray, n_lags: int) -> np.ndarray:
        """Of shape (examples, channels, lags)."""
        times, nodes = np.divmod(numbers, self.n_nodes)
        windows = sliding_window_view(self.channels, n_lags, axis=0)
        return windows[times + self.max_lags - n_lags, nodes]

    def truth(self, numbers: np.ndarray, end: int) -> np.ndarray:
        """In the user's unit. Values from time ``end`` on count as gaps."""
        times, nodes = np.divmod(numbers[:, None], self.n_nodes)
        ahead = times + np.arange(self.horizon)
        return np.where(ahead < end, self.values[ahead, nodes], np.nan)

    def targets(self, numbers: np.ndarray, end: int) -> np.ndarray:
        times, nodes = np.divmod(numbers[:, None], self.n_nodes)
        scaled = (self.truth(numbers, end) - self.origins[times, nodes]) / self.scaling.scale[nodes]
        return np.where(self.scaling.is_live[nodes], scaled, np.nan)

    def unscaled(self, numbers: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        times, nodes = np.divmod(numbers[:, None], self.n_nodes)
        origins = self.origins[times, nodes]
        origins = np.where(np.isnan(origins), self.scaling.mean[nodes], origins)
        return origins + outputs * self.scaling.scale[nodes]
