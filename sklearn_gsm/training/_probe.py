"""Cheap choices before any network trains, judged by ridge regression in closed form."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix, to_dense
from sklearn_gsm.graph._normalize import mean_operator
from sklearn_gsm.nn._sparse import to_operand, to_tensor
from sklearn_gsm.preprocessing._projection import Projection
from sklearn_gsm.preprocessing._scaling import Scaling, plausible_scalings
from sklearn_gsm.training._labels import Labels, join
from sklearn_gsm.training._prepared import Descriptor, PreparedGraph
from sklearn_gsm.training._scoring import Judge, clearly_better

# The weights of a node's own vector, of one step over the edges, and of personalised PageRank.
PROPAGATIONS = {
    "medium": (0.4, 0.6, 0.7),
    "long": (0.0, 0.0, 1.0),
    "short": (0.7, 0.2, 0.7),
    "neighbors": (0.2, 1.0, 0.2),
    "none": (1.0, 0.0, 0.0),
}
_MAX_LABELS = 600
_COLUMN_BLOCK = 16_384
_PENALTY = 1.0
_SCORE_SCALE = 8.0  # brings fitted 0/1 targets into the judge's range of temperatures

Choice = TypeVar("Choice")


class Probe:
    """Scores a kernel on the training labels, each left out in turn, and on validation labels."""

    def __init__(self, labels: Labels, validation: Labels | None, rng: np.random.Generator) -> None:
        self.train = labels.sample(_MAX_LABELS, rng)
        others = [] if validation is None else [validation.sample(_MAX_LABELS, rng)]
        self.labels = join([self.train, *others])
        self.judge = Judge(self.labels)

    def kernel(self, vectors: Matrix) -> Tensor:
        """Centred inner products of the probe's rows, scaled to a mean squared length of 1."""
        like = self.judge.shares
        if isinstance(vectors, np.ndarray):
            vectors = vectors - vectors.mean(axis=0)  # An offset would use up float32's digits.
        else:
            vectors = vectors[:, np.unique(vectors.indices)]  # A vocabulary can be huge.
        kernel = torch.zeros(vectors.shape[0], vectors.shape[0], dtype=torch.float64)
        for start in range(0, vectors.shape[1], _COLUMN_BLOCK):
            block = vectors[:, start : start + _COLUMN_BLOCK]
            kernel += to_operand(block, like) @ to_tensor(to_dense(block.T), like)
        kernel -= kernel.mean(0)
        kernel -= kernel.mean(1, keepdim=True)
        return kernel / kernel.diagonal().mean().clamp_min(1e-3)

    def errors(self, kernel: Tensor) -> np.ndarray:
        n_train = len(self.train)
        lengths = (kernel.diagonal() + 0.25).rsqrt()
        kernel = (kernel * lengths[:, None] * lengths)[:, :n_train]
        # Without an intercept, a left-out label does not tilt its own prediction.
        prior = torch.from_numpy(self.train.shares @ self.train.one_hot)
        targets = torch.from_numpy(self.train.one_hot) - prior
        penalties = torch.from_numpy(_PENALTY / (self.train.shares * n_train))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel[:n_train] + penalties.diag()))
        dual = inverse @ targets
        fitted = torch.cat([targets - dual / inverse.diagonal()[:, None], kernel[n_train:] @ dual])
        return self.judge.errors((_SCORE_SCALE * (fitted + prior)).float()).numpy()

    def choose(self, kernels: Iterable[tuple[Choice, Tensor]]) -> Choice:
        """The first choice, unless the best one is clearly better."""
        tried = [(choice, self.errors(kernel)) for choice, kernel in kernels]
        best = min(tried, key=lambda entry: entry[1] @ self.labels.shares)
        return best[0] if clearly_better(best[1], tried[0][1], self.labels) else tried[0][0]


def choose_scaling(encoded: Matrix, adjacency: sparse.csr_array | None, probe: Probe) -> Scaling:
    """Judged on the labelled rows' own features and, given edges, their neighbours' mean."""
    rows = probe.labels.rows
    needed, means = rows, None
    if adjacency is not None:
        means = mean_operator(adjacency[rows])
        needed = np.concatenate([rows, np.setdiff1d(means.indices, rows)])
        means = means[:, needed]

    def tried(name: str) -> tuple[Scaling, Tensor]:
        scaling = Scaling.fit(name, encoded)
        features = scaling.transform(encoded[needed])
        kernel = probe.kernel(features[: len(rows)])
        return scaling, kernel if means is None else (kernel + probe.kernel(means @ features)) / 2

    return probe.choose(map(tried, plausible_scalings(encoded)))


def choose_descriptors(
    graph: PreparedGraph, probe: Probe, n_labels: int, rng: np.random.Generator
) -> tuple[Projection, dict[str, Descriptor], str]:
    """The reduction, the descriptors "own" and "diffused", and the more useful direction."""
    reduction = Projection.reducing(graph.inputs["features"], rng)

    def kernels(direction: str) -> list[Tensor]:
        blocks = graph.blocks(reduction, direction)
        return [probe.kernel(block[probe.labels.rows].cpu().numpy()) for block in blocks]

    def mixed(blocks: list[Tensor], weights: Sequence[float]) -> Tensor:
        shares = np.square(weights) / np.square(weights).sum()
        return torch.tensordot(torch.from_numpy(shares), torch.stack(blocks), 1)

    directions = ["both", "out", "in"] if graph.is_directed else ["both"]
    by_direction = {direction: kernels(direction) for direction in directions}
    direction = probe.choose(
        (direction, mixed(blocks, PROPAGATIONS["neighbors"]))
        for direction, blocks in by_direction.items()
    )
    # A table's edges add nothing that a linear probe could see, but they help a network.
    names = [name for name in PROPAGATIONS if name != "none" or graph.n_linked is None]
    propagation = probe.choose(
        (name, mixed(by_direction[direction], PROPAGATIONS[name])) for name in names
    )

    def descriptor(name: str) -> Descriptor:
        along = None if name == "none" else direction
        blocks = graph.blocks(reduction, along)
        n_trusted = max(2 * probe.train.n_classes, 12, n_labels // 5)
        weights = PROPAGATIONS[name][: len(blocks)]
        return Descriptor(name, along, Projection.mixing(blocks, weights, n_trusted, rng))

    own = descriptor("none")
    diffused = own if propagation == "none" else descriptor(propagation)
    return reduction, {"own": own, "diffused": diffused}, direction
