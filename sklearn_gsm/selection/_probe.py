"""Cheap choices before any network trains, judged by ridge regression in closed form."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Sampler, mean_operator
from sklearn_gsm.ops import to_operand, to_tensor
from sklearn_gsm.preprocessing import (
    PROPAGATIONS,
    Descriptor,
    FeaturePropagation,
    PreparedGraph,
    Projection,
    Scaling,
    plausible_scalings,
)
from sklearn_gsm.targets import Labels, SquaredErrorScorer, join_labels
from sklearn_gsm.training import Trainer
from sklearn_gsm.utils import Features, Matrix, squared_norms, thresholds, to_dense

_COLUMN_BLOCK = 16_384
_PENALTY = 1.0


class Probe:
    """Scores a kernel on the training labels, each left out in turn, and on validation labels."""

    def __init__(self, labels: Labels, validation: Labels | None, trainer: Trainer) -> None:
        size, self.processes = thresholds.MAX_PROBE_LABELS, trainer.processes
        self.train = labels.sample(size, trainer.rng)
        self.labels = join_labels([self.train, validation and validation.sample(size, trainer.rng)])
        self.scorer = SquaredErrorScorer(self.labels)

    def kernel(self, vectors: Matrix) -> Tensor:
        """Centred inner products with the training rows and, in the last column, with itself.

        They are scaled to a mean squared length of 1.
        """
        n_train = len(self.train)
        if isinstance(vectors, np.ndarray):
            vectors = vectors - vectors.mean(axis=0)  # An offset would use up float32's digits.
        else:
            used = np.bincount(vectors.indices, minlength=vectors.shape[1]) > 0
            vectors = vectors[:, np.flatnonzero(used)]  # A vocabulary can be huge.
        kernel = torch.zeros(vectors.shape[0], n_train + 1, dtype=torch.float64)
        for start in range(0, vectors.shape[1], _COLUMN_BLOCK):
            block = vectors[:, start : start + _COLUMN_BLOCK]
            kernel[:, :-1] += to_operand(block) @ to_tensor(to_dense(block[:n_train].T))
        kernel[:, -1] = to_tensor(squared_norms(vectors), dtype=kernel.dtype)
        shifts = kernel[:, :-1].mean(1)
        shifts -= shifts[:n_train].mean() / 2
        kernel -= shifts[:, None]
        kernel[:, :-1] -= shifts[:n_train]
        kernel[:, -1] -= shifts
        return kernel.div_(kernel[:, -1].clamp_min_(0).mean().clamp_min(1e-3))

    def predict(self, kernel: Tensor) -> Tensor:
        """Ridge regression's prediction for each label, from the other training labels.

        With ``G = (K + penalties)^-1`` and ``a = G y``, the fit without label i predicts
        ``y_i - a_i / G_ii`` for it. K is the kernel with its rows drawn towards one length.
        """
        n_train = len(self.train)
        lengths = (kernel[:, -1] + 0.25).rsqrt()
        kernel = (kernel[:, :-1] * lengths[:, None]).mul_(lengths[:n_train])
        # Without an intercept, a left-out label does not tilt its own prediction.
        prior = torch.from_numpy(self.train.shares @ self.train.matrix)
        targets = torch.from_numpy(self.train.matrix) - prior
        penalties = torch.from_numpy(_PENALTY / (self.train.shares * n_train))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel[:n_train] + penalties.diag()))
        dual = inverse @ targets
        fitted = torch.cat([targets - dual / inverse.diagonal()[:, None], kernel[n_train:] @ dual])
        return fitted + prior

    def errors(self, kernel: Tensor) -> np.ndarray:
        """The squared error of each label's prediction."""
        scores = self.labels.target.least_squares_scores(self.predict(kernel))
        return self.scorer.errors(scores.float()).numpy()

    def choose[Choice](self, kernels: Iterable[tuple[Choice, Tensor]]) -> Choice:
        """The first choice, unless the best one gains more than one standard error on it."""
        shares, tried = (
            self.labels.shares,
            [(choice, self.errors(each)) for choice, each in kernels],
        )
        best = min(tried, key=lambda entry: entry[1] @ shares)
        gain = (gains := tried[0][1] - best[1]) @ shares
        is_clear = gain > np.linalg.norm((gains - gain) * shares)
        return self.processes.broadcast((best if is_clear else tried[0])[0])


def choose_scaling(
    probe: Probe, encoded: Features, groups: np.ndarray, adjacency: sparse.csr_array | None
) -> Scaling:
    """Judged on the labelled rows' own features and, given edges, their neighbours' mean."""
    rows = probe.labels.rows
    needed, means = rows, None
    if adjacency is not None:
        means, needed = neighbor_means(adjacency, rows, encoded)

    def tried(name: str) -> tuple[Scaling, Tensor]:
        scaling = Scaling.fit(name, encoded, groups)
        features = scaling.transform(encoded[needed])
        kernel = probe.kernel(features[: len(rows)])
        return scaling, kernel if means is None else (kernel + probe.kernel(means @ features)) / 2

    return probe.choose(map(tried, plausible_scalings(encoded)))


def neighbor_means(
    adjacency: sparse.csr_array, rows: np.ndarray, features: Features
) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix that takes the rows' neighbours' mean, and the nodes that it reads, rows first."""
    means = mean_operator(_some_edges(adjacency[rows], features))
    needed = np.concatenate([rows, np.setdiff1d(means.indices, rows)])
    return means[:, needed], needed


def _some_edges(edges: sparse.csr_array, encoded: Features) -> sparse.csr_array:
    """All of them, unless the dense features at their ends would be a large copy."""
    n_rows, width = edges.shape[0], encoded.shape[1]
    if (
        sparse.issparse(encoded)
        or min(edges.nnz, encoded.shape[0]) * width <= thresholds.MAX_PROBE_VALUES
    ):
        return edges
    fan_out = max(thresholds.MAX_PROBE_VALUES // (n_rows * width), 2)
    return Sampler(np.random.default_rng(0)).take(edges, np.arange(n_rows), fan_out)


def choose_propagation(
    graph: PreparedGraph, probe: Probe, n_labels: int, n_steps: int, wants_long: bool
) -> tuple[FeaturePropagation, dict[str, np.ndarray], str]:
    """The fitted step, its descriptors of all nodes, and the most useful direction of the edges."""
    reduction = probe.processes.broadcast(Projection.reducing(graph.features))
    step, everyone = FeaturePropagation(reduction, n_steps, {}), np.arange(graph.n_nodes)
    direction, blocks, kernels = _choose_direction(step, graph, probe)
    # A table's edges add nothing that a linear probe could see, but they help a network.
    names = [name for name in PROPAGATIONS if name != "none" or not graph.is_table]
    chosen = probe.choose((name, _mixed(kernels, name)) for name in names)
    wanted = {"own": "none", "diffused": chosen}
    # The probe cannot foresee what self-training makes of the smoothest vectors.
    if wants_long and chosen not in ("long", "none"):
        wanted["long"] = "long"
    n_trusted = max(2 * probe.labels.target.n_outputs, 12, n_labels // 5)
    fitted = {
        name: Descriptor.fit(name, direction, blocks, n_trusted) for name in {*wanted.values()}
    }
    step.descriptors = probe.processes.broadcast(
        {key: fitted[name] for key, name in wanted.items()}
    )
    return step, step.transform(graph, everyone, blocks), direction


def _choose_direction(
    step: FeaturePropagation, graph: PreparedGraph, probe: Probe
) -> tuple[str, list[np.ndarray], list[Tensor]]:
    """The direction, with its blocks of all nodes and their kernels."""
    # Only one direction's blocks are held at a time, and the likeliest choice comes last.
    kernels, everyone = {}, np.arange(graph.n_nodes)
    blocks: list[np.ndarray] = []
    for direction in ["in", "out", "both"] if graph.followed.is_directed else ["both"]:
        blocks.clear()
        blocks = step.blocks(graph, direction, everyone)
        kernels[direction] = [probe.kernel(block[probe.labels.rows]) for block in blocks]
    chosen = probe.choose((name, _mixed(kernels[name], "neighbors")) for name in reversed(kernels))
    if chosen != "both":
        blocks.clear()
        blocks = step.blocks(graph, chosen, everyone)
    return chosen, blocks, kernels[chosen]


def _mixed(kernels: list[Tensor], propagation: str) -> Tensor:
    """The kernel of the blocks side by side, with that propagation's weights."""
    squares = np.square(PROPAGATIONS[propagation])
    return torch.tensordot(torch.from_numpy(squares / squares.sum()), torch.stack(kernels), 1)
