"""A fitted model as plain data, and prediction from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.memory import Cells
from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.preprocessing._projection import RANK
from sklearn_gsm.training._descriptors import Description
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import mix, temper
from sklearn_gsm.training._votes import Votes, views_of

Network = TypeVar("Network", bound=nn.Module)
Networks = list[list[GSMNetwork]]  # for each member, for each fold


def build_network(recipe: Recipe, graph: PreparedGraph, n_classes: int) -> GSMNetwork:
    sizes = (graph.inputs[recipe.inputs].shape[1], recipe.hidden_size, n_classes)
    n_terms = len(graph.terms(recipe))
    network = GSMNetwork(
        recipe.backbone, sizes, recipe.n_layers, n_terms, recipe.dropout, recipe.paths
    )
    return network.to(graph.like)


@dataclass
class Weights:
    """A trained network's numbers."""

    tensors: dict[str, np.ndarray]
    cells: Cells | None

    @classmethod
    def of(cls, network: nn.Module) -> Self:
        state, memory = network.state_dict(), getattr(network, "memory", None)
        state.pop("memory._extra_state", None)
        tensors = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        return cls(tensors, None if memory is None else memory.cells)

    def load(self, build: Callable[[], Network]) -> Network:
        network: Any = build()
        state = network.state_dict() | {k: torch.tensor(v) for k, v in self.tensors.items()}
        network.load_state_dict(state)
        if self.cells is not None:
            network.memory.write(self.cells)
        return network.eval()


@dataclass
class Member:
    """One recipe's networks, one for each fold, and their part in the blend."""

    recipe: Recipe
    networks: list[Weights]
    temperature: float
    share: float


@dataclass
class Model:
    """Members, the leading one first; then the memory's votes; then one temperature."""

    n_classes: int
    description: Description | None
    members: list[Member]
    votes: Votes | None
    temperature: float

    @property
    def used_votes(self) -> Votes | None:
        return self.votes if self.votes is not None and self.votes.share > 0 else None

    def load(self, graph: PreparedGraph) -> Networks:
        return [[self._network(m, weights, graph) for weights in m.networks] for m in self.members]

    @torch.no_grad()
    def predict(
        self, graph: PreparedGraph, rows: np.ndarray, networks: Networks | None = None
    ) -> np.ndarray:
        """The probabilities of distinct ``rows``, which rise.

        It goes layer by layer over their exact receptive field, with one member's at a time.
        """
        self.describe(graph, rows, self.members, self.used_votes is not None)
        inputs = (graph.network_input(member.recipe, rows) for member in self.members)
        blend = self.blend(networks or self.load(graph), inputs)

        def finish_some(places: np.ndarray) -> np.ndarray:
            views = [] if self.used_votes is None else views_of(graph, rows[places])
            return self.finish(blend[places], views).cpu().numpy()

        return map_rows(finish_some, np.arange(len(rows)), RANK)

    def blend(self, networks: Networks, inputs: Iterable[NetworkInput]) -> Tensor:
        total: Any = 0
        for member, folds, field in zip(self.members, networks, inputs, strict=True):
            for network in folds:
                tempered = (network(field).double() / member.temperature).softmax(1)
                total = total + member.share / len(folds) * tempered
        return total

    def finish(self, blend: Tensor, views: Sequence[Tensor]) -> Tensor:
        if (votes := self.used_votes) is not None:
            blend = mix(blend, votes.read(views), votes.share)
        return temper(blend, self.temperature)

    @torch.no_grad()
    def embed(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The leading network's last hidden vectors."""
        leader = self.members[0]
        self.describe(graph, rows, [leader], False)
        network = self._network(leader, leader.networks[0], graph)
        return network.embed(graph.network_input(leader.recipe, rows)).cpu().numpy()

    def describe(
        self, graph: PreparedGraph, rows: np.ndarray, members: list[Member], votes: bool
    ) -> None:
        """Add to the graph's inputs the descriptors that the members and the votes read."""
        readers = [member.recipe for member in members if member.recipe.inputs != "features"]
        if self.description is not None and (votes or readers) and "own" not in graph.inputs:
            searches_all = any(recipe.paths for recipe in readers)
            self.description.add_to(graph, np.arange(graph.n_nodes) if searches_all else rows)

    def _network(self, member: Member, weights: Weights, graph: PreparedGraph) -> GSMNetwork:
        return weights.load(lambda: build_network(member.recipe, graph, self.n_classes))
