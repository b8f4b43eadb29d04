"""A graph autoencoder: vectors from which edges and smoothed features can be told again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from skorch.history import History
from torch import Tensor, nn
from torch.nn import functional

from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.nn._activations import relu_dropout, unit_rows
from sklearn_gsm.nn._layers import Dense
from sklearn_gsm.nn._random import CPU, generator_for
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.preprocessing._projection import RANK, Projection, sample_rows
from sklearn_gsm.training._batches import Batch, Epochs, Step
from sklearn_gsm.training._callbacks import KeepBest
from sklearn_gsm.training._descriptors import Description, Descriptor
from sklearn_gsm.training._loop import Loop
from sklearn_gsm.training._model import Weights
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._probe import PROPAGATIONS
from sklearn_gsm.training._recipes import LONG_WAY, Schedule

_N_EDGES, _N_NEGATIVES, _STEPS_AN_EPOCH = 512, 256, 5
_N_TRUSTED = 16
_SHARPNESS = 1.5


class _Network(nn.Module):
    """Unit vectors, which start as the leading components of the input."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.direct = nn.Parameter(torch.eye(n_inputs, n_outputs))
        self.hidden, self.last = Dense(n_inputs, RANK), Dense(RANK, n_outputs, bias=False)
        nn.init.normal_(self.last.weight, std=1e-3, generator=generator_for(CPU))

    def forward(self, x: Tensor) -> Tensor:
        hidden = relu_dropout(self.hidden(x), 0.2, self.training)
        return unit_rows(torch.addmm(self.last(hidden), x, self.direct))


class _Loss(nn.Module):
    """The rows are edges' sources, their targets, and random nodes that all edges share."""

    def forward(self, vectors: Tensor, features: Tensor) -> Tensor:
        sources, targets, negatives = vectors.split([_N_EDGES, _N_EDGES, _N_NEGATIVES])
        linked = _SHARPNESS * (sources * targets).sum(1)
        rivals = (_SHARPNESS * sources @ negatives.T).logsumexp(1)
        # On edges alone, the vectors spread out evenly and lose the groups that features show.
        drift = (vectors - features).square().sum(1)
        return functional.softplus(rivals - linked).mean() + drift.mean()


@dataclass
class Encoder:
    """Propagation without parameters, then a trained network for each node by itself."""

    description: Description
    weights: Weights
    width: int

    @classmethod
    def fit(
        cls,
        graph: PreparedGraph,
        width: int,
        schedule: Schedule,
        loop: Loop,
        rng: np.random.Generator,
    ) -> tuple[Self, History]:
        everyone = np.arange(graph.n_nodes)
        description = Description(Projection.reducing(graph.inputs["features"]), LONG_WAY, {})
        blocks = description.blocks(graph, "both", everyone)
        sampled = sample_rows(graph.n_nodes)
        sample = [block[sampled] for block in blocks]
        projection = Projection.mixing(sample, PROPAGATIONS["short"], _N_TRUSTED)
        description.descriptors["diffused"] = Descriptor("short", "both", projection)
        description.add_to(graph, everyone, blocks)
        del blocks

        network = _Network(graph.inputs["diffused"].shape[1], width).to(graph.like)
        steps = _steps(graph, width, rng)
        keeper = KeepBest(None, False, graph.like, None)
        batches = Epochs(steps, _STEPS_AN_EPOCH)
        history = loop.run(network, schedule, batches, [next(steps)], [keeper], criterion=_Loss())
        return cls(description, Weights.of(network), width), history

    @torch.no_grad()
    def encode(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """Unit vectors for distinct ``rows``, which rise."""
        self.description.add_to(graph, rows)
        inputs, like = graph.inputs["diffused"], graph.like
        network = self.weights.load(lambda: _Network(inputs.shape[1], self.width).to(like))
        return map_rows(
            lambda some: network(to_tensor(inputs[some], like)).cpu().numpy(), rows, RANK
        )


def _steps(graph: PreparedGraph, width: int, rng: np.random.Generator) -> Iterator[Step]:
    adjacency = graph.both_ways
    while True:
        nodes = rng.integers(graph.n_nodes, size=2 * _N_EDGES + _N_NEGATIVES)
        nodes[_N_EDGES : 2 * _N_EDGES] = nodes[:_N_EDGES]  # Without edges, each is its own partner.
        if adjacency.nnz:
            entries = rng.integers(adjacency.nnz, size=_N_EDGES, dtype=adjacency.indptr.dtype)
            nodes[:_N_EDGES] = np.searchsorted(adjacency.indptr, entries, side="right") - 1
            nodes[_N_EDGES : 2 * _N_EDGES] = adjacency.indices[entries]
        inputs = to_tensor(graph.inputs["diffused"][nodes], graph.like)
        leading = unit_rows(functional.pad(inputs, (0, width - inputs.shape[1])))
        yield Batch(inputs, leading), leading
