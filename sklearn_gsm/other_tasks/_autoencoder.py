"""A graph autoencoder: vectors from which edges and smoothed features can be told again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_gsm.nn import Dense, NetworkConfig, generator_for, relu_dropout
from sklearn_gsm.ops import CPU
from sklearn_gsm.preprocessing import (
    MANY_STEPS,
    RANK,
    Descriptor,
    FeaturePropagation,
    PreparedGraph,
    Projection,
)
from sklearn_gsm.training import Batch, Epochs, Step, TrainedNetwork, Trainer
from sklearn_gsm.utils import map_rows, saved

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
        return functional.normalize(torch.addmm(self.last(hidden), x, self.direct))


def _loss(vectors: Tensor, features: Tensor, weights: Tensor) -> Tensor:
    """The rows are edges' sources, their targets, and random nodes that all edges share."""
    sources, targets, negatives = vectors.split([_N_EDGES, _N_EDGES, _N_NEGATIVES])
    linked = _SHARPNESS * (sources * targets).sum(1)
    rivals = (_SHARPNESS * sources @ negatives.T).logsumexp(1)
    # On edges alone, the vectors spread out evenly and lose the groups that features show.
    drift = (vectors - features).square().mul(weights).sum()
    return functional.softplus(rivals - linked).mean() + drift


@saved("autoencoder", "propagation network width")
@dataclass
class Encoder:
    """Propagation without parameters, then a trained network for each node by itself."""

    propagation: FeaturePropagation
    network: TrainedNetwork
    width: int

    @classmethod
    def fit(cls, graph: PreparedGraph, width: int, config: NetworkConfig, trainer: Trainer) -> Self:
        """Train for all the epochs of ``config``, since no edge is held out."""
        everyone = np.arange(graph.n_nodes)
        propagation = FeaturePropagation(Projection.reducing(graph.features), MANY_STEPS, {})
        blocks = propagation.blocks(graph, "both", everyone)
        propagation.descriptors["diffused"] = Descriptor.fit("short", "both", blocks, _N_TRUSTED)
        inputs = propagation.transform(graph, everyone, blocks)["diffused"]
        del blocks
        network = _Network(inputs.shape[1], width).to(graph.device, graph.dtype)
        steps = _steps(graph, inputs, width, trainer.rng)
        epochs = Epochs(steps, _STEPS_AN_EPOCH)
        trained = trainer.train(network, config, epochs, next(steps), _loss, is_held_out=False)
        return cls(propagation, trained, width)

    def encode(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """Unit vectors for distinct ``rows``, which rise."""
        inputs = self.propagation.transform(graph, rows)["diffused"]
        sizes, placement = (inputs.shape[1], self.width), (graph.device, graph.dtype)
        network = self.network.load(lambda: _Network(*sizes).to(*placement))
        return map_rows(
            lambda some: network(graph.to_tensor(inputs[some])).cpu().numpy(), rows, RANK
        )


def _steps(
    graph: PreparedGraph, vectors: np.ndarray, width: int, rng: np.random.Generator
) -> Iterator[Step]:
    """Endless steps on random edges and nodes, with the ``vectors`` of all nodes as inputs."""
    adjacency, size = graph.edges.both_ways, 2 * _N_EDGES + _N_NEGATIVES
    weights = graph.to_tensor(np.full((size, 1), 1 / size))
    while True:
        nodes = rng.integers(graph.n_nodes, size=size)
        nodes[_N_EDGES : 2 * _N_EDGES] = nodes[:_N_EDGES]  # Without edges, each is its own partner.
        if adjacency.nnz:
            entries = rng.integers(adjacency.nnz, size=_N_EDGES, dtype=adjacency.indptr.dtype)
            nodes[:_N_EDGES] = np.searchsorted(adjacency.indptr, entries, side="right") - 1
            nodes[_N_EDGES : 2 * _N_EDGES] = adjacency.indices[entries]
        inputs = graph.to_tensor(vectors[nodes])
        leading = functional.normalize(functional.pad(inputs, (0, width - inputs.shape[1])))
        yield Batch(inputs, leading, weights), leading
