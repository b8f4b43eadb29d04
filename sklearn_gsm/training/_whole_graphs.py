"""Classify whole graphs: convolution, pooling over each graph's nodes, and a readout."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from scipy import sparse
from skorch.history import History
from torch import Tensor, nn

from sklearn_gsm.nn._activations import relu_dropout
from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._layers import Dense
from sklearn_gsm.nn._sparse import SparseOperator, to_tensor
from sklearn_gsm.training._batches import Epochs, Step, labelled_step
from sklearn_gsm.training._callbacks import KeepBest
from sklearn_gsm.training._labels import Fold, Labels, join, make_folds
from sklearn_gsm.training._loop import Loop
from sklearn_gsm.training._model import Weights, build_network
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import fit_temperature, temper

_NODES_AT_ONCE = 100_000
_MAX_NETWORKS = 3


@dataclass
class _Input:
    nodes: NetworkInput
    means: SparseOperator
    sizes: Tensor


@dataclass
class Collection:
    """Graph g is rows ``offsets[g]:offsets[g + 1]`` of one block-diagonal graph."""

    graph: PreparedGraph
    offsets: np.ndarray

    def sizes(self) -> np.ndarray:
        """The logarithms of each graph's number of nodes and of its mean degree."""
        n_nodes, n_edges = np.diff(self.offsets), np.diff(self.graph.adjacency.indptr[self.offsets])
        return np.log1p(np.column_stack([n_nodes, n_edges / n_nodes]))

    def cut(self, recipe: Recipe, chosen: np.ndarray, sizes: np.ndarray) -> _Input:
        counts = self.offsets[chosen + 1] - self.offsets[chosen]
        starts, places = np.pad(counts.cumsum(), (1, 0)), np.arange(counts.sum())
        rows = places + (self.offsets[chosen] - starts[:-1]).repeat(counts)
        means = sparse.csr_array((1 / counts.repeat(counts), places, starts))
        like = self.graph.like
        nodes = self.graph.network_input(recipe, rows)
        return _Input(nodes, SparseOperator(means, like), to_tensor(sizes[chosen], like))


class _Network(nn.Module):
    def __init__(self, recipe: Recipe, graph: PreparedGraph, n_classes: int) -> None:
        super().__init__()
        width, self.dropout = recipe.hidden_size, recipe.dropout
        self.nodes = build_network(recipe, graph, width)
        self.readout, self.head = Dense(2 * width + 2, width), Dense(width, n_classes)
        self.to(graph.like)

    def forward(self, inputs: _Input) -> Tensor:
        means = inputs.means @ self.nodes(inputs.nodes).relu()
        # With the sizes, means say as much as sums, and keep a bounded scale.
        pooled = torch.cat([means, means * inputs.sizes[:, :1], inputs.sizes], 1)
        return self.head(relu_dropout(self.readout(pooled), self.dropout, self.training))


@dataclass
class GraphModel:
    """A network for each fold, whose probabilities are averaged."""

    recipe: Recipe
    n_classes: int
    size_range: np.ndarray
    size_mean: np.ndarray
    size_scale: np.ndarray
    networks: list[Weights]
    temperature: float

    @classmethod
    def fit(
        cls,
        graphs: Collection,
        labels: Labels,
        recipe: Recipe,
        batch_size: int,
        loop: Loop,
        rng: np.random.Generator,
    ) -> tuple[Self, History]:
        sizes = graphs.sizes()
        scales = np.quantile(sizes, [0, 1], axis=0), sizes.mean(0), sizes.std(0).clip(0.02)
        model = cls(recipe, labels.n_classes, *scales, [], 1.0)
        folds = make_folds(labels, rng)[:_MAX_NETWORKS]
        runs = [model._train(graphs, fold, batch_size, loop, rng) for fold in folds]
        if len(held_out := join([fold.held_out for fold in folds])):
            model.temperature = fit_temperature(np.vstack([run[0] for run in runs]), held_out)
        return model, runs[0][1]

    def _train(
        self, graphs: Collection, fold: Fold, batch_size: int, loop: Loop, rng: np.random.Generator
    ) -> tuple[np.ndarray, History]:
        """Add a network. Returns its probabilities for the held-out graphs, and its history."""
        recipe, sizes, like = self.recipe, self._scaled_sizes(graphs), loop.like

        def step(labels: Labels, weights: np.ndarray) -> Step:
            return labelled_step(graphs.cut(recipe, labels.rows, sizes), labels, weights, like)

        # Cutting a batch out costs more than training on it, so only their order changes.
        n_steps = -(-len(fold.train) // batch_size)
        parts = np.array_split(rng.permutation(len(fold.train)), n_steps)
        weights = fold.train.shares * n_steps
        steps = [step(fold.train[part], weights[part]) for part in parts]

        def shuffled() -> Iterator[Step]:
            while True:
                yield from (steps[number] for number in rng.permutation(n_steps))

        judged = fold.held_out if len(fold.held_out) else fold.train
        validation = step(judged, judged.shares)
        keeper = KeepBest(judged, len(fold.held_out) > 0, like, recipe.patience)
        network, batches = (
            _Network(recipe, graphs.graph, self.n_classes),
            Epochs(shuffled(), n_steps),
        )
        history = loop.run(network, recipe, batches, [validation], [keeper], self.n_classes)
        self.networks.append(Weights.of(network))
        return network(validation[0].inputs).detach().softmax(1).cpu().numpy(), history

    def _scaled_sizes(self, graphs: Collection) -> np.ndarray:
        # The readout has learnt nothing about sizes beyond the fitted ones.
        return (graphs.sizes().clip(*self.size_range) - self.size_mean) / self.size_scale

    @torch.no_grad()
    def predict(self, graphs: Collection) -> np.ndarray:
        def build() -> _Network:
            return _Network(self.recipe, graphs.graph, self.n_classes)

        networks, sizes = [each.load(build) for each in self.networks], self._scaled_sizes(graphs)
        starts = np.unique(graphs.offsets[:-1] // _NODES_AT_ONCE, return_index=True)[1]
        parts = []
        for start, end in pairwise([*starts, len(sizes)]):
            inputs = graphs.cut(self.recipe, np.arange(start, end), sizes)
            scores = torch.stack([network(inputs) for network in networks]).double()
            parts.append(temper(scores.softmax(2), self.temperature).mean(0))
        return torch.cat(parts).cpu().numpy()
