"""Cheap choices before any network trains, judged by ridge regression in closed form."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._arrays import Matrix, squared_norms, to_dense
from sklearn_gsm.graph._blocks import Features
from sklearn_gsm.graph._fields import Sampler
from sklearn_gsm.graph._normalize import mean_operator
from sklearn_gsm.nn._sparse import to_operand, to_tensor
from sklearn_gsm.preprocessing._projection import Projection, sample_rows
from sklearn_gsm.preprocessing._scaling import Scaling, plausible_scalings
from sklearn_gsm.training._descriptors import Description, Descriptor
from sklearn_gsm.training._labels import Labels, join
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._scoring import Judge, clearly_better
from sklearn_gsm.training._team import Team

# The weights of a node's own vector, of one step over the edges, and of personalised PageRank.
PROPAGATIONS = {
    "medium": (0.4, 0.6, 0.7),
    "long": (0.0, 0.0, 1.0),
    "short": (0.7, 0.2, 0.7),
    "neighbors": (0.2, 1.0, 0.2),
    "none": (1.0, 0.0, 0.0),
}
_MAX_LABELS = 600
_MAX_READ = 2**21
_COLUMN_BLOCK = 16_384
_PENALTY = 1.0
_SCORE_SCALE = 8.0  # brings fitted 0/1 targets into the judge's range of temperatures

Choice = TypeVar("Choice")


class Probe:
    """Scores a kernel on the training labels, each left out in turn, and on validation labels."""

    def __init__(
        self, labels: Labels, validation: Labels | None, rng: np.random.Generator, team: Team
    ) -> None:
        self.team = team
        self.train = labels.sample(_MAX_LABELS, rng)
        others = [] if validation is None else [validation.sample(_MAX_LABELS, rng)]
        self.labels = join([self.train, *others])
        self.judge = Judge(self.labels)

    def kernel(self, vectors: Matrix) -> Tensor:
        """Centred inner products with the training rows and, in the last column, with itself.

        They are scaled to a mean squared length of 1.
        """
        like, n_train = self.judge.shares, len(self.train)
        if isinstance(vectors, np.ndarray):
            vectors = vectors - vectors.mean(axis=0)  # An offset would use up float32's digits.
        else:
            used = np.bincount(vectors.indices, minlength=vectors.shape[1]) > 0
            vectors = vectors[:, np.flatnonzero(used)]  # A vocabulary can be huge.
        kernel = torch.zeros(vectors.shape[0], n_train + 1, dtype=torch.float64)
        for start in range(0, vectors.shape[1], _COLUMN_BLOCK):
            block = vectors[:, start : start + _COLUMN_BLOCK]
            others = to_tensor(to_dense(block[:n_train].T), like)
            kernel[:, :-1] += to_operand(block, like) @ others
        kernel[:, -1] = to_tensor(squared_norms(vectors), kernel)
        shifts = kernel[:, :-1].mean(1)
        shifts -= shifts[:n_train].mean() / 2
        kernel -= shifts[:, None]
        kernel[:, :-1] -= shifts[:n_train]
        kernel[:, -1] -= shifts
        return kernel.div_(kernel[:, -1].clamp_min_(0).mean().clamp_min(1e-3))

    def errors(self, kernel: Tensor) -> np.ndarray:
        n_train = len(self.train)
        lengths = (kernel[:, -1] + 0.25).rsqrt()
        kernel = (kernel[:, :-1] * lengths[:, None]).mul_(lengths[:n_train])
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
        chosen = best if clearly_better(best[1], tried[0][1], self.labels) else tried[0]
        return self.team.agree(chosen[0])


def choose_scaling(encoded: Features, adjacency: sparse.csr_array | None, probe: Probe) -> Scaling:
    """Judged on the labelled rows' own features and, given edges, their neighbours' mean."""
    rows = probe.labels.rows
    needed, means = rows, None
    if adjacency is not None:
        means = mean_operator(_some_edges(adjacency[rows], encoded))
        needed = np.concatenate([rows, np.setdiff1d(means.indices, rows)])
        means = means[:, needed]

    def tried(name: str) -> tuple[Scaling, Tensor]:
        scaling = Scaling.fit(name, encoded)
        features = scaling.transform(encoded[needed])
        kernel = probe.kernel(features[: len(rows)])
        return scaling, kernel if means is None else (kernel + probe.kernel(means @ features)) / 2

    return probe.choose(map(tried, plausible_scalings(encoded)))


def _some_edges(edges: sparse.csr_array, encoded: Features) -> sparse.csr_array:
    """All of them, unless the dense features at their ends would be a large copy."""
    n_rows, width = edges.shape[0], encoded.shape[1]
    if sparse.issparse(encoded) or min(edges.nnz, encoded.shape[0]) * width <= _MAX_READ:
        return edges
    fan_out = max(_MAX_READ // (n_rows * width), 2)
    return Sampler(np.random.default_rng(0)).take(edges, np.arange(n_rows), fan_out)


def choose_description(
    graph: PreparedGraph, probe: Probe, n_labels: int, n_steps: int, wants_long: bool
) -> tuple[Description, str]:
    """Add the descriptors to the graph's inputs. Returns them, and the more useful direction."""
    reduction = probe.team.agree(Projection.reducing(graph.inputs["features"]))
    description = Description(reduction, n_steps, {})
    everyone = np.arange(graph.n_nodes)

    def mixed(kernels: list[Tensor], weights: Sequence[float]) -> Tensor:
        shares = np.square(weights) / np.square(weights).sum()
        return torch.tensordot(torch.from_numpy(shares), torch.stack(kernels), 1)

    # Only one direction's blocks are held at a time, and the likeliest choice comes last.
    kernels = {}
    for direction in ["in", "out", "both"] if graph.is_directed else ["both"]:
        blocks = []
        blocks = description.blocks(graph, direction, everyone)
        kernels[direction] = [probe.kernel(block[probe.labels.rows]) for block in blocks]
    direction = probe.choose(
        (name, mixed(kernels[name], PROPAGATIONS["neighbors"])) for name in reversed(kernels)
    )
    if direction != "both":
        blocks = []
        blocks = description.blocks(graph, direction, everyone)
    # A table's edges add nothing that a linear probe could see, but they help a network.
    names = [name for name in PROPAGATIONS if name != "none" or graph.n_linked is None]
    propagation = probe.choose(
        (name, mixed(kernels[direction], PROPAGATIONS[name])) for name in names
    )
    sample = sample_rows(graph.n_nodes)

    def descriptor(name: str) -> Descriptor:
        used = [block[sample] for block in (blocks[:1] if name == "none" else blocks)]
        n_trusted = max(2 * probe.train.n_classes, 12, n_labels // 5)
        projection = Projection.mixing(used, PROPAGATIONS[name][: len(used)], n_trusted)
        return Descriptor(name, None if name == "none" else direction, projection)

    own = descriptor("none")
    diffused = own if propagation == "none" else descriptor(propagation)
    descriptors = {"own": own, "diffused": diffused}
    # The probe cannot foresee what self-training makes of the smoothest vectors.
    if wants_long and propagation not in ("long", "none"):
        descriptors["long"] = descriptor("long")
    description.descriptors = probe.team.agree(descriptors)
    description.add_to(graph, everyone, blocks)
    return description, direction
