"""Let unlabelled nodes train too, on the network's own guesses, smoothed over the edges."""

import numpy as np
import torch
from sklearn.preprocessing import normalize

from sklearn_gsm.nn._diffusion import personalized_pagerank
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.nn._sparse import SparseOperator, to_tensor
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._net import Batch
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe

_N_UNLABELLED = 6000
_SPREAD_SHARE = 0.6


class SelfTraining:
    """A batch of the labels and of sampled other nodes, whose targets ``relabel`` fills in.

    Guesses are smoothed by ``step``, unless that is None.
    """

    def __init__(
        self,
        graph: PreparedGraph,
        recipe: Recipe,
        labels: Labels,
        step: SparseOperator | None,
        rng: np.random.Generator,
    ) -> None:
        self.labels, self.step = labels, step
        others = np.setdiff1d(np.arange(graph.n_nodes), labels.rows)
        self.unlabelled = rng.permutation(others)[:_N_UNLABELLED]
        self.everyone = graph.network_input(recipe, np.arange(graph.n_nodes))
        rows = np.concatenate([labels.rows, self.unlabelled])
        targets = np.zeros((len(rows), labels.n_classes))
        targets[: len(labels)] = labels.one_hot * labels.shares[:, None]
        batch = Batch(graph.network_input(recipe, rows), to_tensor(targets, graph.like))
        self.batch = batch, batch.targets.argmax(1)
        self.spread = None
        if recipe.self_training == "labels" and step is not None:
            seeds = graph.like.new_zeros(graph.n_nodes, labels.n_classes)
            seeds[labels.rows] = to_tensor(labels.one_hot, seeds)
            spread = personalized_pagerank(step, seeds, teleport=0.02, n_steps=40) + 1e-9
            self.spread = spread / spread.sum(1, keepdim=True)

    def relabel(self, network: GSMNetwork) -> None:
        (batch, classes), labels = self.batch, self.labels
        everyone = network(self.everyone).softmax(1)
        everyone[labels.rows] = to_tensor(labels.one_hot, everyone)
        if self.spread is not None:
            everyone = everyone.lerp(self.spread, _SPREAD_SHARE)
        if self.step is not None:
            everyone = personalized_pagerank(self.step, everyone, teleport=0.4, n_steps=4)
        guesses = everyone[self.unlabelled].cpu().numpy().astype(np.float64)
        guesses = normalize(normalize(guesses, norm="l1") ** 3 + 1e-12, norm="l1")
        # Hold the classes near their labelled frequencies, or the largest would swallow the rest.
        counts = labels.one_hot.sum(axis=0)
        expected = (counts + 10) / (counts + 10).sum()
        for _ in range(3):
            guesses = normalize(guesses * expected / guesses.mean(axis=0), norm="l1")
        guesses *= (labels.shares @ labels.one_hot) / np.maximum(counts, 1)
        batch.targets[len(labels) :] = to_tensor(guesses / guesses.sum(), batch.targets)
        torch.argmax(batch.targets, 1, out=classes)
