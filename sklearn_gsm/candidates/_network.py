"""A graph neural network as a candidate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from sklearn_gsm.candidates._base import Candidate, Problem
from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.nn import PAPER_PATHS, GSMNetwork, NetworkConfig, ReceptiveFields, backbone_class
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Fold, Labels, Target
from sklearn_gsm.training import NodeLoader, Periodically, Step, TrainedNetwork, kept_epoch
from sklearn_gsm.utils import saved, thresholds

_REFRESH_EVERY, _PAPER_N_MEMORIES = 100, 10  # as published


def network_config(backbone: Any, problem: Problem, **changes: Any) -> NetworkConfig:
    """The backbone's defaults with ``changes``, and above both what the user has given."""
    kind, parameters = backbone_class(backbone), problem.parameters
    settings = {
        "name": backbone if isinstance(backbone, str) else getattr(backbone, "__name__", "custom"),
        "backbone": backbone,
        "inputs": kind.inputs,
        "paths": [path for path in parameters.memory_paths if path in PAPER_PATHS],
        "n_neighbors": parameters.n_neighbors,
    }
    defaults = kind.defaults(problem.graph, problem.n_labels, problem.direction)
    config = NetworkConfig(**settings | defaults | changes)
    dropout = {"dropout": min(config.dropout, problem.target.max_dropout)}
    return replace(config, **dropout | parameters.given)


@saved("network", "config")
@dataclass
class NetworkCandidate(Candidate):
    """A ``GSMNetwork``. Its states are ``TrainedNetwork``s."""

    config: NetworkConfig

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def inputs(self) -> str:
        return self.config.inputs

    @property
    def reads_other_nodes(self) -> bool:
        return self._reads_edges or bool(self.config.paths)

    @property
    def uses_edges(self) -> bool | None:
        return self._reads_edges or self.inputs not in ("features", "own")

    @property
    def is_cheap(self) -> bool:
        return not self._reads_edges

    @property
    def can_stop(self) -> bool:
        return True

    @property
    def _reads_edges(self) -> bool:
        return backbone_class(self.config.backbone).reads_edges

    def fit(self, problem: Problem, fold: Fold, rival_error: float | None) -> TrainedNetwork:
        """Without held-out labels it runs all epochs, and validates on the training labels."""
        config, graph, trainer = self.config, problem.graph, problem.trainer
        network = GSMNetwork(config, graph, problem.target.n_outputs)
        loader = NodeLoader(ReceptiveFields(config, graph), trainer.processes, trainer.rng)
        callbacks = []
        if network.memory is not None:
            # One search serves all the rows that will be asked for.
            graph.nearest_neighbors(config.inputs, config.n_neighbors)
            network.memory.write(problem.choose_cells(config.inputs, _PAPER_N_MEMORIES))
            refresh = partial(self._refresh_cells, problem, loader.fields)
            callbacks.append(("memory", Periodically(refresh, _REFRESH_EVERY, _REFRESH_EVERY)))
        steps, further = self._training_steps(problem, loader, fold.train)
        is_held_out = len(fold.held_out) > 0
        scored = (
            fold.held_out
            if is_held_out
            else fold.train.sample(thresholds.MAX_HELD_OUT, trainer.rng)
        )
        options: Any = {"is_held_out": is_held_out, "callbacks": callbacks + further}
        validation = loader.validation(scored)
        return trainer.train(
            network, config, steps, validation, scored, rival_error=rival_error, **options
        )

    def _training_steps(
        self, problem: Problem, loader: NodeLoader, labels: Labels
    ) -> tuple[Iterable[Step], list[Any]]:
        """The steps of an epoch, and the callbacks that they need."""
        return loader.training(labels, problem.parameters.batch_size), []

    def _refresh_cells(self, problem: Problem, fields: ReceptiveFields, network: Any) -> None:
        """Choose the medoids anew, among the network's first hidden vectors."""

        def hidden_vectors(rows: np.ndarray) -> np.ndarray:
            inputs = fields.cut(rows, first_only=True)
            return network.backbone.start(inputs)[: len(rows)].cpu().numpy()

        network.memory.write(problem.choose_cells(self.inputs, _PAPER_N_MEMORIES, hidden_vectors))

    def refit(self, problem: Problem, fold: Fold, state: TrainedNetwork) -> TrainedNetwork:
        """Train for as many epochs as were best before."""
        config = self.config
        n_epochs = len(state.history) if config.patience is None else kept_epoch(state.history)
        config = replace(config, max_epochs=n_epochs)
        return replace(self, config=config).fit(problem, fold, None)

    def has_given_up(self, state: TrainedNetwork) -> bool:
        return state.gave_up

    def n_epochs(self, state: TrainedNetwork) -> int:
        return len(state.history)

    def predict(
        self, states: Sequence[Any], graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Iterator[Tensor]:
        inputs = ReceptiveFields(self.config, graph).cut(rows)
        return (self._load(state, graph, target)(inputs) for state in states)

    def trace(
        self, states: Sequence[Any], path: FeaturePath, rows: np.ndarray, target: Target
    ) -> Callable[[], Iterable[Tensor]]:
        inputs = ReceptiveFields(self.config, path.graph).cut(rows)
        for hop in filter(None, (inputs.first, inputs.similar)):
            hop.read_from(partial(path.vectors, self.inputs))
        networks = [self._load(state, path.graph, target) for state in states]
        return lambda: [network(inputs) for network in networks]

    def embed(
        self, state: TrainedNetwork, graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> Tensor:
        """The last hidden vectors of distinct ``rows``."""
        return self._load(state, graph, target).embed(ReceptiveFields(self.config, graph).cut(rows))

    def read_memory(
        self, state: TrainedNetwork, graph: PreparedGraph, rows: np.ndarray, target: Target
    ) -> tuple[Tensor, Tensor]:
        """The ``gate`` and the ``similarity`` of the paper's paths, for distinct ``rows``."""
        network = self._load(state, graph, target)
        network.embed(ReceptiveFields(self.config, graph).cut(rows))
        assert network.memory is not None
        return network.memory.gate[: len(rows)], network.memory.similarity[: len(rows)]

    def _load(self, state: TrainedNetwork, graph: PreparedGraph, target: Target) -> GSMNetwork:
        return state.load(partial(GSMNetwork, self.config, graph, target.n_outputs))
