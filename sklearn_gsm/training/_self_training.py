"""Let unlabelled nodes train too, on the network's own guesses, smoothed over the edges."""

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.nn._diffusion import personalized_pagerank
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.nn._sparse import SparseOperator, to_tensor
from sklearn_gsm.training._batches import Batch
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import N_GUESSED, Recipe

_SPREAD_SHARE = 0.6


class SelfTraining:
    """A batch of the labels and of sampled other nodes, whose targets ``relabel`` fills in.

    Guesses are smoothed in ``direction``, unless that is None. Each of ``n_ranks`` takes the whole
    batch, which is small.
    """

    def __init__(
        self,
        graph: PreparedGraph,
        recipe: Recipe,
        labels: Labels,
        direction: str | None,
        n_ranks: int,
        rng: np.random.Generator,
    ) -> None:
        like, everyone = graph.like, np.arange(graph.n_nodes)
        self.step = None if direction is None else SparseOperator(graph.step(direction), like)
        known, truth = labels.by_node()
        others = rng.permutation(np.setdiff1d(everyone, known, assume_unique=True))[:N_GUESSED]
        rows = np.concatenate([labels.rows, others])
        self.labelled, self.unlabelled = (
            torch.as_tensor(n, device=like.device) for n in (known, others)
        )
        self.everyone = graph.network_input(recipe, everyone)
        self.truth, self.n_ranks = to_tensor(truth, like), n_ranks
        targets = like.new_zeros(len(rows), labels.n_classes)
        one_hot = to_tensor(labels.one_hot, like)
        targets[: len(labels)] = one_hot * to_tensor(labels.shares[:, None], like) / n_ranks
        self.batch = Batch(graph.network_input(recipe, rows), targets), targets.argmax(1)
        counts = one_hot.sum(0)
        self.frequencies = (counts + 10) / (counts + 10).sum()
        self.class_weights = targets.sum(0) / counts.clamp_min(1)
        self.spread = None
        if recipe.self_training == "labels" and self.step is not None:
            seeds = like.new_zeros(graph.n_nodes, labels.n_classes)
            seeds[self.labelled] = self.truth
            self.spread = _shares(personalized_pagerank([self.step] * 40, seeds, 0.02) + 1e-9)

    def relabel(self, network: GSMNetwork) -> None:
        batch, classes = self.batch
        everyone = network(self.everyone).softmax(1)
        everyone[self.labelled] = self.truth
        if self.spread is not None:
            everyone = everyone.lerp(self.spread, _SPREAD_SHARE)
        if self.step is not None:
            everyone = personalized_pagerank([self.step] * 4, everyone, teleport=0.4)
        guesses = _shares(_shares(everyone[self.unlabelled].double()) ** 3 + 1e-12)
        # Hold the classes near their labelled frequencies, or the largest would swallow the rest.
        for _ in range(3):
            guesses = _shares(guesses * self.frequencies / guesses.mean(0))
        guesses *= self.class_weights
        batch.targets[-len(guesses) :] = guesses / (guesses.sum() * self.n_ranks)
        torch.argmax(batch.targets, 1, out=classes)


def _shares(values: Tensor) -> Tensor:
    return values / values.sum(1, keepdim=True)
