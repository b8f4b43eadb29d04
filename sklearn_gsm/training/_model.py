"""A fitted model as plain data, and prediction from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from sklearn_gsm.memory import Cells
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.training._descriptors import Description
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._scoring import mix, temper
from sklearn_gsm.training._votes import Votes


def build_network(recipe: Recipe, graph: PreparedGraph, n_classes: int) -> GSMNetwork:
    sizes = (graph.inputs[recipe.inputs].shape[1], recipe.hidden_size, n_classes)
    n_terms = len(graph.terms(recipe))
    network = GSMNetwork(
        recipe.backbone, sizes, recipe.n_layers, n_terms, recipe.dropout, recipe.paths
    )
    return network.to(graph.like)


@torch.no_grad()
def probabilities_of(
    networks: list[GSMNetwork], recipe: Recipe, graph: PreparedGraph, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Each network's, layer by layer over the exact receptive field."""
    inputs = graph.network_input(recipe, rows)
    for network in networks:
        yield network(inputs).softmax(1).cpu().numpy()


@dataclass
class Weights:
    """A trained network's numbers."""

    tensors: dict[str, np.ndarray]
    cells: Cells | None

    @classmethod
    def of(cls, network: GSMNetwork) -> Self:
        state = network.state_dict()
        state.pop("memory._extra_state", None)
        tensors = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        return cls(tensors, None if network.memory is None else network.memory.cells)

    def load_into(self, network: GSMNetwork) -> GSMNetwork:
        state = network.state_dict() | {k: torch.tensor(v) for k, v in self.tensors.items()}
        network.load_state_dict(state)
        if network.memory is not None:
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

    def predict(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The probabilities of distinct ``rows``, which rise."""
        votes = self.votes if self.votes is not None and self.votes.share > 0 else None
        self._describe(graph, rows, self.members, votes is not None)
        blend = np.zeros((len(rows), self.n_classes))
        for member in self.members:
            networks = [self._network(member, weights, graph) for weights in member.networks]
            for probabilities in probabilities_of(networks, member.recipe, graph, rows):
                blend += member.share / len(networks) * temper(probabilities, member.temperature)
        if votes is not None:
            blend = mix(blend, votes.read(graph.inputs, rows, graph.like), votes.share)
        return temper(blend, self.temperature)

    @torch.no_grad()
    def embed(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The leading network's last hidden vectors."""
        leader = self.members[0]
        self._describe(graph, rows, [leader], False)
        network = self._network(leader, leader.networks[0], graph)
        return network.embed(graph.network_input(leader.recipe, rows)).cpu().numpy()

    def _describe(
        self, graph: PreparedGraph, rows: np.ndarray, members: list[Member], votes: bool
    ) -> None:
        readers = [member.recipe for member in members if member.recipe.inputs != "features"]
        if self.description is not None and (votes or readers) and "own" not in graph.inputs:
            searches_all = any(recipe.paths for recipe in readers)
            self.description.add_to(graph, np.arange(graph.n_nodes) if searches_all else rows)

    def _network(self, member: Member, weights: Weights, graph: PreparedGraph) -> GSMNetwork:
        with torch.random.fork_rng(devices=[]):  # The initial weights are only overwritten.
            return weights.load_into(build_network(member.recipe, graph, self.n_classes))
