"""Classify whole graphs: convolution, pooling over each graph's nodes, and a readout."""

from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sklearn_gsm.nn import (
    Dense,
    GSMNetwork,
    NetworkConfig,
    NetworkInput,
    ReceptiveFields,
    relu_dropout,
)
from sklearn_gsm.ops import SparseOperator
from sklearn_gsm.other_tasks._subtree_counts import SubtreeModel
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.selection import best_share, blend, describe_candidate, make_folds
from sklearn_gsm.targets import Fold, Labels, Target, join_labels
from sklearn_gsm.training import Epochs, Step, TrainedNetwork, Trainer, labelled_step
from sklearn_gsm.utils import saved, thresholds

_NODES_AT_ONCE = 100_000
_MAX_NETWORKS = 3


@dataclass
class Collection:
    """Graph g is rows ``offsets[g]:offsets[g + 1]`` of one block-diagonal graph."""

    graph: PreparedGraph
    offsets: np.ndarray

    def sizes(self) -> np.ndarray:
        """The logarithms of each graph's number of nodes and of its mean degree."""
        n_nodes = np.diff(self.offsets)
        n_edges = np.diff(self.graph.edges.adjacency.indptr[self.offsets])
        return np.log1p(np.column_stack([n_nodes, n_edges / n_nodes]))

    def cut(self, config: NetworkConfig, chosen: np.ndarray, sizes: np.ndarray) -> _Input:
        """What the network reads of the chosen graphs, given the scaled ``sizes`` of all."""
        counts = self.offsets[chosen + 1] - self.offsets[chosen]
        starts, places = np.pad(counts.cumsum(), (1, 0)), np.arange(counts.sum())
        rows = places + (self.offsets[chosen] - starts[:-1]).repeat(counts)
        means = sparse.csr_array((1 / counts.repeat(counts), places, starts))
        nodes, scaled = (
            ReceptiveFields(config, self.graph).cut(rows),
            self.graph.to_tensor(sizes[chosen]),
        )
        return _Input(nodes, SparseOperator(means, scaled), scaled)


class _Input(NamedTuple):
    nodes: NetworkInput
    means: SparseOperator
    sizes: Tensor


class _Network(nn.Module):
    """Node vectors from a backbone, their mean in each graph, and a readout of two dense layers."""

    def __init__(self, config: NetworkConfig, graph: PreparedGraph, n_outputs: int) -> None:
        super().__init__()
        width, self.dropout = config.hidden_size, config.dropout
        self.nodes = GSMNetwork(config, graph, width)
        self.readout, self.head = Dense(2 * width + 2, width), Dense(width, n_outputs)
        self.to(graph.device, graph.dtype)

    def forward(self, inputs: _Input) -> Tensor:
        means = inputs.means @ self.nodes(inputs.nodes).relu()
        # With the sizes, means say as much as sums, and keep a bounded scale.
        pooled = torch.cat([means, means * inputs.sizes[:, :1], inputs.sizes], 1)
        return self.head(relu_dropout(self.readout(pooled), self.dropout, self.training))


@saved(
    "graph model",
    "target config size_range size_mean size_scale networks temperature subtrees subtree_share",
)
@dataclass
class GraphModel:
    """A network for each fold, whose predictions are averaged and blended with subtree counts'."""

    target: Target
    config: NetworkConfig
    size_range: np.ndarray
    size_mean: np.ndarray
    size_scale: np.ndarray
    networks: list[TrainedNetwork]
    temperature: float
    subtrees: SubtreeModel | None = None
    subtree_share: float = 0.0

    @classmethod
    def fit(
        cls,
        graphs: Collection,
        labels: Labels,
        config: NetworkConfig,
        batch_size: int,
        trainer: Trainer,
    ) -> tuple[Self, list[dict[str, Any]]]:
        """The model, and the rows of ``candidates_``. The labels' ``rows`` number graphs."""
        sizes = graphs.sizes()
        scales = np.quantile(sizes, [0, 1], axis=0), sizes.mean(0), sizes.std(0).clip(0.02)
        model = cls(labels.target, config, *scales, [], 1.0)
        folds = make_folds(labels, trainer.rng)[:_MAX_NETWORKS]
        scores = torch.cat(
            [model._add_network(graphs, fold, batch_size, trainer) for fold in folds]
        )
        held_out = join_labels(fold.held_out for fold in folds)
        model.temperature = labels.target.fit_temperature(scores, held_out)
        if not len(held_out):
            return model, [describe_candidate("networks", scores[:0], held_out) | {"share": 1.0}]
        networks = labels.target.temper(scores, model.temperature)
        model.subtrees, counts = SubtreeModel.fit(graphs.graph, graphs.offsets, labels, folds)
        share = best_share(networks, counts, held_out, trainer.rng, thresholds.NETWORK_OPTIMISM)
        model.subtree_share = share
        return model, [
            describe_candidate("networks", networks, held_out) | {"share": 1 - share},
            describe_candidate("subtree counts", counts, held_out) | {"share": share},
        ]

    def _add_network(
        self, graphs: Collection, fold: Fold, batch_size: int, trainer: Trainer
    ) -> Tensor:
        """Train one more network, and return its scores for the held-out graphs."""
        config, sizes, rng = self.config, self._scaled_sizes(graphs), trainer.rng

        def step(labels: Labels, weights: np.ndarray) -> Step:
            inputs = graphs.cut(config, labels.rows, sizes)
            return labelled_step(inputs, labels, weights, trainer.device)

        # Cutting a batch out costs more than training on it, so only their order changes.
        n_steps = -(-len(fold.train) // batch_size)
        parts = np.array_split(rng.permutation(len(fold.train)), n_steps)
        steps = [step(fold.train[part], fold.train.shares[part] * n_steps) for part in parts]
        epochs = Epochs((steps[n] for _ in count() for n in rng.permutation(n_steps)), n_steps)
        is_held_out = len(fold.held_out) > 0
        scored = fold.held_out if is_held_out else fold.train
        validation = step(scored, scored.shares)
        network = _Network(config, graphs.graph, self.target.n_outputs)
        self.networks.append(
            trainer.train(network, config, epochs, validation, scored, is_held_out=is_held_out)
        )
        return network.eval()(validation[0].inputs).detach().cpu()

    def _scaled_sizes(self, graphs: Collection) -> np.ndarray:
        # The readout has learnt nothing about sizes beyond the fitted ones.
        return (graphs.sizes().clip(*self.size_range) - self.size_mean) / self.size_scale

    def predict(self, graphs: Collection) -> np.ndarray:
        """The predictions, of shape (n_graphs, n_outputs)."""
        build = partial(_Network, self.config, graphs.graph, self.target.n_outputs)
        networks, sizes = [each.load(build) for each in self.networks], self._scaled_sizes(graphs)
        starts = np.unique(graphs.offsets[:-1] // _NODES_AT_ONCE, return_index=True)[1]
        parts = []
        for start, end in pairwise([*starts, len(sizes)]):
            inputs = graphs.cut(self.config, np.arange(start, end), sizes)
            scores = (network(inputs).double() for network in networks)
            parts.append(blend(self.target.temper(each, self.temperature) for each in scores))
        predictions, share = torch.cat(parts).cpu(), self.subtree_share
        if self.subtrees is not None:
            counts = self.subtrees.predict(graphs.graph, graphs.offsets, self.target)
            predictions = blend([predictions, counts], [1 - share, share])
        return predictions.numpy()
