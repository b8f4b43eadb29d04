"""Compare any node's ego-graph with the memory's cells."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import Bunch
from torch import Tensor

from sklearn_gsm.memory._medoids import choose_medoids, sample_for_medoids
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.utils import saved

_SMOOTHING = 0.01  # Without it, rounding errors near a distance of zero would be magnified.
NEAREST = "nearest cells"


@saved("cell encoder", "centers means scales keys n_neighbors")
@dataclass
class CellEncoder:
    """Turns the summaries of ego-graphs into the features of the views that need no node ids.

    Each summary, such as a node's own features or its neighbours' mean, is centred and scaled so
    that two labelled nodes typically lie 1 apart. It then gives a linear view, and the view
    ``exp(-distance)`` through the cells. So do all summaries together. The last view has a node's
    ``n_neighbors`` nearest cells, so that nodes are alike if they share those.

    Attributes
    ----------
    centers : ndarray of shape (n_cells,)
        The labelled nodes whose ego-graphs are the cells: medoids, or all if there are few.
    means, scales, keys : dict
        For each summary, its mean, its scale, and its scaled values at the ``centers``.
    """

    centers: np.ndarray
    means: dict[str, np.ndarray]
    scales: dict[str, float]
    keys: dict[str, np.ndarray]
    n_neighbors: int

    @classmethod
    def fit(
        cls,
        summaries: dict[str, Tensor],
        nodes: np.ndarray,
        n_cells: int,
        parameters: Bunch,
        rng: np.random.Generator,
    ) -> Self:
        """``summaries`` are those of the labelled ``nodes``. Their labels are not read."""
        sample = sample_for_medoids(len(nodes), n_cells, rng)
        arrays = {name: values[sample].cpu().numpy() for name, values in summaries.items()}
        means = {name: values.mean(axis=0, dtype=np.float64) for name, values in arrays.items()}
        # Rows that differ by rounding only must not be pulled apart.
        scales = {
            name: max(float(np.sqrt(2 * values.var(axis=0, dtype=np.float64).sum())), 1e-2)
            for name, values in arrays.items()
        }
        scaled = {
            name: ((values - means[name]) / scales[name]).astype(np.float32)
            for name, values in arrays.items()
        }
        medoids = choose_medoids(np.hstack([*scaled.values()]), n_cells, rng, parameters.clusterer)
        keys = {name: values[medoids] for name, values in scaled.items()}
        return cls(nodes[sample[medoids]], means, scales, keys, parameters.n_neighbors)

    def transform(
        self, summaries: dict[str, Tensor], names: Container[str] | None = None
    ) -> Iterator[tuple[str, Tensor]]:
        """The name and the features of each view, or of those among ``names``."""

        def is_wanted(name: str) -> bool:
            return names is None or name in names

        total: Any = 0
        for name, values in summaries.items():
            placement = values.device, values.dtype
            values = (values - to_tensor(self.means[name], *placement)) / self.scales[name]
            if is_wanted(name):
                yield name, values
            if is_wanted(f"cells, {name}") or is_wanted("cells") or is_wanted(NEAREST):
                total = total + (
                    squares := _squared_distances(values, to_tensor(self.keys[name], *placement))
                )
                if is_wanted(f"cells, {name}"):
                    yield f"cells, {name}", _similarity(squares)
        if is_wanted("cells"):
            yield "cells", _similarity(total / len(summaries))
        if is_wanted(NEAREST):
            yield NEAREST, self._nearest(total)

    def _nearest(self, squares: Tensor) -> Tensor:
        """Rows of length 1 at most, whose weights fall to zero at the first cell left out.

        So a tie between two cells changes nothing.
        """
        k = min(self.n_neighbors, squares.shape[1] - 1)
        bound = squares.topk(k + 1, largest=False, sorted=False).values.amax(1, keepdim=True)
        weights = (bound - squares).relu() if k else torch.ones_like(squares)
        return weights * (weights.square().sum(1, keepdim=True) + _SMOOTHING**2).rsqrt()

    def whiteners(self, device: torch.device) -> dict[str, Tensor]:
        """For each view through the cells, the W with which ``F W W^T F^T`` is Nyström's kernel."""
        keys = {
            name: to_tensor(key * self.scales[name] + self.means[name], device)
            for name, key in self.keys.items()
        }
        identity = torch.eye(len(self.centers), dtype=torch.float64, device=device)
        kernels = (
            (name, kernel.double())
            for name, kernel in self.transform(keys)
            if name.startswith("cells")
        )
        factors = (
            (name, torch.linalg.cholesky(kernel + 3e-3 * identity)) for name, kernel in kernels
        )
        return {
            name: torch.linalg.solve_triangular(f.T, identity, upper=True).float()
            for name, f in factors
        }


def _squared_distances(points: Tensor, keys: Tensor) -> Tensor:
    lengths = points.square().sum(1, keepdim=True) + keys.square().sum(1)
    return torch.addmm(lengths, points, keys.T, alpha=-2).relu_()


def _similarity(squares: Tensor) -> Tensor:
    """``exp(-distance)``, a little rounded at its peak."""
    return (_SMOOTHING**0.5 - (squares + _SMOOTHING).sqrt()).exp()
