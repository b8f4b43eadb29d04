"""A network that also trains on its own predictions for unlabelled nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.candidates._base import Problem
from sklearn_gsm.candidates._network import NetworkCandidate
from sklearn_gsm.nn import GSMNetwork, ReceptiveFields
from sklearn_gsm.ops import SparseOperator, propagate
from sklearn_gsm.targets import Labels, join_labels
from sklearn_gsm.training import NodeLoader, Periodically, Step, labelled_step
from sklearn_gsm.utils import saved, thresholds

_FIRST_EPOCH, _RELABEL_EVERY = 20, 10
_SPREAD_SHARE = 0.6


@saved("self-trained network", "config spreads_labels")
@dataclass
class SelfTrainedNetwork(NetworkCandidate):
    """Unlabelled nodes train on the network's predictions, smoothed over the edges if those help.

    With ``spreads_labels``, the predictions are first mixed with the propagated training labels.
    """

    spreads_labels: bool = False

    @property
    def uses_edges(self) -> None:
        """Self-training gains in its own right, so its error says nothing about the edges."""

    def _training_steps(
        self, problem: Problem, loader: NodeLoader, labels: Labels
    ) -> tuple[Iterable[Step], list[Any]]:
        pseudo = _PseudoLabels(problem, loader.fields, labels, self.spreads_labels)
        relabel = Periodically(pseudo.update, _FIRST_EPOCH, _RELABEL_EVERY)
        return [pseudo.step], [("self_training", relabel)]


class _PseudoLabels:
    """One step on the labels and on sampled other nodes, which weigh as much in all.

    The other nodes weigh nothing until the first ``update``. The step is small, so each process
    takes all of it.
    """

    def __init__(
        self, problem: Problem, fields: ReceptiveFields, labels: Labels, spreads_labels: bool
    ) -> None:
        graph, everyone = problem.graph, np.arange(problem.graph.n_nodes)
        self.labels, self.n_processes = labels, problem.trainer.processes.size
        known, truth = labels.by_node()
        others = problem.trainer.rng.permutation(np.delete(everyone[: graph.n_rows], known))
        others = others[: thresholds.MAX_PSEUDO_LABELS]
        self.known, self.others = (torch.tensor(n, device=graph.device) for n in (known, others))
        self.truth, self.inputs = graph.to_tensor(truth), fields.cut(everyone)

        padded = join_labels([labels, labels[np.zeros(len(others), dtype=int)]])
        weights = np.pad(labels.shares / self.n_processes, (0, len(others)))
        inputs = fields.cut(np.concatenate([labels.rows, others]))
        self.step = labelled_step(inputs, padded, weights, graph.device)
        self.operator = self.spread = None
        if problem.edges_help:
            self.operator = SparseOperator(graph.diffusion_step(problem.direction), self.truth)
        if spreads_labels:
            seeds = self.truth.new_zeros(graph.n_nodes, truth.shape[1])
            seeds[self.known] = self.truth
            self.spread = self._weighted_mean(seeds, self.known, n_steps=40, teleport=0.02)

    def update(self, network: GSMNetwork) -> None:
        """Set the truth of the unlabelled nodes from the network's present predictions."""
        (batch, codes), target, start = self.step, self.labels.target, len(self.labels)
        predictions = target.link(network(self.inputs))
        predictions[self.known] = self.truth
        if self.spread is not None:
            predictions = predictions.lerp(self.spread, _SPREAD_SHARE)
        if self.operator is not None:
            predictions = self._weighted_mean(predictions, slice(None), n_steps=4, teleport=0.4)
        truth = target.pseudo_labels(predictions[self.others].double(), self.labels)
        batch.truth[start:], batch.weights[start:] = truth, 1 / (len(truth) * self.n_processes)
        codes[start:] = torch.as_tensor(target.decide(truth.cpu().numpy()), device=codes.device)

    def _weighted_mean(self, values: Tensor, sources: Any, n_steps: int, teleport: float) -> Tensor:
        """For each node, the mean of the sources' values, weighted by personalised PageRank.

        A node that no source reaches gets the prediction that knows nothing.
        """
        assert self.operator is not None
        columns = functional.pad(values, (0, 1))
        columns[sources, -1] = 1
        sums = propagate([self.operator] * n_steps, columns, teleport)
        unknown, slight = self.labels.target.link(0 * values[:1]), 1e-9 * values.shape[1]
        return (sums[:, :-1] + slight * unknown) / (sums[:, -1:] + slight)
