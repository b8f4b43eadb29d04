"""A fitted model as plain data, and prediction from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from sklearn_gsm.memory import Cells
from sklearn_gsm.nn._network import GSMNetwork
from sklearn_gsm.preprocessing._projection import Projection
from sklearn_gsm.training._prepared import Descriptor, PreparedGraph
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
) -> np.ndarray:
    """Of shape (networks, rows, classes)."""
    inputs = graph.network_input(recipe, rows)
    return torch.stack([network(inputs).softmax(1) for network in networks]).cpu().numpy()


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
    reduction: Projection | None
    descriptors: dict[str, Descriptor]
    members: list[Member]
    votes: Votes | None
    temperature: float

    def predict(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The probabilities of distinct ``rows``."""
        self._describe(graph)
        blend = np.zeros((len(rows), self.n_classes))
        for member in self.members:
            networks = [self._network(member, weights, graph) for weights in member.networks]
            by_fold = probabilities_of(networks, member.recipe, graph, rows)
            blend += member.share * temper(by_fold, member.temperature).mean(axis=0)
        return self.finish(blend, graph, rows)

    def finish(self, blend: np.ndarray, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        if self.votes is not None:
            blend = mix(blend, self.votes.read(graph.inputs, rows), self.votes.share)
        return temper(blend.astype(np.float64), self.temperature)

    @torch.no_grad()
    def embed(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The leading network's last hidden vectors."""
        self._describe(graph)
        leader = self.members[0]
        network = self._network(leader, leader.networks[0], graph)
        return network.embed(graph.network_input(leader.recipe, rows)).cpu().numpy()

    def _describe(self, graph: PreparedGraph) -> None:
        if self.reduction is not None:
            graph.describe(self.reduction, self.descriptors)

    def _network(self, member: Member, weights: Weights, graph: PreparedGraph) -> GSMNetwork:
        with torch.random.fork_rng(devices=[]):  # The initial weights are only overwritten.
            return weights.load_into(build_network(member.recipe, graph, self.n_classes))
