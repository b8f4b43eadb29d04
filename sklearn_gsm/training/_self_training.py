"""Let unlabelled nodes train too, on the network's own guesses after the memory's vote."""

import numpy as np
import torch
from sklearn.preprocessing import normalize

from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._net import Batch
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import mix
from sklearn_gsm.training._votes import product, tally

_N_UNLABELLED = 2000
_VOTE_SHARE = 0.5


class SelfTraining:
    """A batch of the labels and of sampled other nodes, whose targets ``relabel`` fills in."""

    def __init__(
        self,
        graph: PreparedGraph,
        recipe: Recipe,
        labels: Labels,
        matches: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        others = rng.permutation(np.setdiff1d(np.arange(graph.n_nodes), labels.rows))
        rows = np.concatenate([labels.rows, others[:_N_UNLABELLED]])
        self.labels = Labels(
            np.arange(len(labels)), labels.classes, labels.weights, labels.n_classes
        )
        self.matches = None if matches is None else matches[rows]
        targets = np.zeros((len(rows), labels.n_classes))
        targets[: len(labels)] = labels.one_hot * labels.shares[:, None]
        batch = Batch(graph.network_input(recipe, rows), to_tensor(targets, graph.like))
        self.batch = batch, batch.targets.argmax(1)

    def relabel(self, network: GSMNetwork) -> None:
        (batch, classes), labels = self.batch, self.labels
        guesses = network(batch.inputs).softmax(1).cpu().numpy()
        if self.matches is not None:
            votes = product(self.matches, tally(self.matches, guesses, labels))
            guesses = mix(guesses, votes, _VOTE_SHARE)
        guesses = np.square(guesses[len(labels) :].astype(np.float64)) + 1e-12
        # Hold the classes near their labelled frequencies, or the largest would swallow the rest.
        counts = labels.one_hot.sum(axis=0)
        expected = (counts + 5) / (counts + 5).sum()
        for _ in range(3):
            guesses = normalize(guesses * expected / guesses.mean(axis=0), norm="l1")
        guesses *= (labels.shares @ labels.one_hot) / np.maximum(counts, 1)
        batch.targets[len(labels) :] = to_tensor(guesses / guesses.sum(), batch.targets)
        torch.argmax(batch.targets, 1, out=classes)
