"""Train one network on one fold."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from skorch.history import History

from sklearn_gsm.graph._arrays import Matrix
from sklearn_gsm.memory import Cells, choose_medoids, cut_cells, sample_for_medoids
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.training._batches import Batcher
from sklearn_gsm.training._callbacks import KeepBest, Periodically
from sklearn_gsm.training._labels import MAX_HELD_OUT, Fold
from sklearn_gsm.training._loop import Loop
from sklearn_gsm.training._model import build_network
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe, Settings
from sklearn_gsm.training._self_training import SelfTraining
from sklearn_gsm.training._team import Team

REFRESH_EVERY = 100
PAPER_N_MEMORIES = 10


@dataclass
class Run:
    network: GSMNetwork
    history: History
    gave_up: bool


@dataclass
class Trainer:
    """``direction`` is that in which the edges help, if they do."""

    graph: PreparedGraph
    settings: Settings
    rng: np.random.Generator
    team: Team
    direction: str | None = None

    def train(self, recipe: Recipe, fold: Fold, rival: float | None = None) -> Run:
        """Without held-out labels it runs all epochs, and validates on the training labels."""
        graph, settings, team = self.graph, self.settings, self.team
        network = build_network(recipe, graph, fold.train.n_classes)
        team.follow(list(network.parameters()))
        callbacks: list[Any] = []
        if network.memory is not None:
            graph.search_neighbors(recipe)
            network.memory.write(self.cut_cells(recipe.inputs))
            refresh = partial(self._refresh, recipe)
            callbacks.append(("memory", Periodically(refresh, REFRESH_EVERY, REFRESH_EVERY)))
        batcher = Batcher(graph, recipe, team, self.rng)
        batches: Any
        if recipe.self_training:
            teacher = SelfTraining(graph, recipe, fold.train, self.direction, team.size, self.rng)
            batches = [teacher.batch]
            callbacks.append(("self_training", Periodically(teacher.relabel, 20, 10)))
        else:
            batches = batcher.training(fold.train, settings.batch_size)
        judged = fold.held_out if len(fold.held_out) else fold.train.sample(MAX_HELD_OUT, self.rng)
        keeper = KeepBest(judged, len(fold.held_out) > 0, graph.like, recipe.patience, rival)
        callbacks.append(("keep_best", keeper))
        validation = batcher.validation(judged)

        memory = None if settings.callbacks else network.memory
        loop = Loop(graph.like, settings.verbose, team, settings.callbacks)
        with nullcontext() if memory is None else memory.looking_ahead():
            history = loop.run(
                network, recipe, batches, validation, callbacks, fold.train.n_classes
            )
        return Run(network, history, keeper.gave_up)

    def cut_cells(self, inputs: str, n_memories: int | None = None, encode: Any = None) -> Cells:
        """The ego-graphs of the medoids of ``inputs``, or of what ``encode(rows)`` returns."""
        graph, settings = self.graph, self.settings
        n_memories = settings.n_memories or n_memories or PAPER_N_MEMORIES
        sample = sample_for_medoids(graph.n_nodes, n_memories, self.rng)
        points: Matrix = graph.inputs[inputs][sample] if encode is None else encode(sample)
        medoids = choose_medoids(points, n_memories, self.rng, settings.clusterer)
        centers = self.team.agree(sample[medoids])
        return cut_cells(graph.inputs[inputs], graph.adjacency, centers, settings.n_hops, self.rng)

    def _refresh(self, recipe: Recipe, network: Any) -> None:
        def hidden_vectors(rows: np.ndarray) -> np.ndarray:
            inputs = self.graph.network_input(recipe, rows, first_only=True)
            return network.backbone.start(inputs)[: len(rows)].cpu().numpy()

        network.memory.write(self.cut_cells(recipe.inputs, encode=hidden_vectors))
