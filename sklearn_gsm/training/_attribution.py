"""Divide one node's log-odds among columns and among nodes, by integrated gradients.

The path leads from a graph in which every node has the mean features to the real one. Edges stay.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.graph._blocks import row_sample
from sklearn_gsm.nn._hops import InputHop, NetworkInput, rows_operand
from sklearn_gsm.nn._sparse import Deferred, Operand, to_tensor
from sklearn_gsm.training._model import Model, Networks
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._votes import VIEWS, by_cell, match_cells, views_of

_N_STEPS = 16


@dataclass
class Attribution:
    """``columns`` and ``nodes`` are two divisions of the same total."""

    node: int
    probabilities: np.ndarray
    columns: np.ndarray
    nodes: np.ndarray
    neighbors: np.ndarray
    cells: np.ndarray | None
    memory_share: float


class _Features:
    """The features part of the way from their mean, with a dial for each node and each column.

    The dials stand at zero. Their gradients are those of the features times the whole way, summed
    over a row or a column, so no gradient of the size of the features is ever held.
    """

    def __init__(self, graph: PreparedGraph) -> None:
        self.values, self.like, self.progress = graph.inputs["features"], graph.like, 1.0
        mean = row_sample(self.values).mean(axis=0, dtype=np.float64)
        self.mean = to_tensor(mean, self.like)
        self.dials = [self.like.new_zeros(size, requires_grad=True) for size in self.values.shape]

    def of(self, nodes: np.ndarray) -> Operand:
        return Deferred(partial(self._times, nodes, rows_operand(self.values, nodes, self.like)))

    def _times(self, nodes: np.ndarray, rows: Operand, weight: Tensor | None) -> Tensor:
        by_node = self.progress + self.dials[0][nodes, None]
        by_column = 1 + self.dials[1] / self.progress
        if weight is None:
            return self.mean + by_node * (rows.to_dense() - self.mean) * by_column
        turned = by_column[:, None] * weight
        return self.mean @ weight + by_node * (rows @ turned - self.mean @ turned)


def attribute(model: Model, graph: PreparedGraph, node: int) -> Attribution:
    rows = np.array([node])
    model.describe(graph, rows, model.members, model.votes is not None)
    networks = [[each.requires_grad_(False) for each in folds] for folds in model.load(graph)]
    inputs = [graph.network_input(member.recipe, rows) for member in model.members]
    views = [] if model.votes is None else views_of(graph, rows)
    blend = model.blend(networks, inputs)
    probabilities = model.finish(blend, views)[0]
    predicted = int(probabilities.argmax())
    cells, memory_share = _memory_use(model, networks, blend[0], views, predicted)
    by_node, by_column = _integrate(model, graph, networks, inputs, node, predicted)
    linked = (graph.adjacency[rows].indices, graph.reverse[rows].indices)
    return Attribution(
        node=node,
        probabilities=probabilities.cpu().numpy(),
        columns=by_column,
        nodes=by_node,
        neighbors=np.setdiff1d(np.concatenate(linked), rows),
        cells=cells,
        memory_share=memory_share,
    )


def _integrate(
    model: Model,
    graph: PreparedGraph,
    networks: Networks,
    inputs: list[NetworkInput],
    node: int,
    predicted: int,
) -> list[np.ndarray]:
    """Descriptors are linear in the centred features, so gradients cross their edges only once."""
    features = _Features(graph)
    hops: list[tuple[str, InputHop]] = [
        (member.recipe.inputs, hop)
        for member, field in zip(model.members, inputs, strict=True)
        for hop in (field.first, field.similar)
        if hop is not None
    ]
    described = [hop.nodes for key, hop in hops if key != "features"]
    rows = np.unique(np.concatenate([[node], *described]))
    traced = {}
    if model.description is not None and (described or model.used_votes):
        traced = model.description.trace(graph, rows, features.of)
    dials = {key: torch.zeros_like(vectors, requires_grad=True) for key, vectors in traced.items()}

    def descriptor(key: str, nodes: np.ndarray) -> Tensor:
        places = np.searchsorted(rows, nodes)
        return features.progress * traced[key].detach()[places] + dials[key][places]

    def view(key: str) -> Tensor:
        length = traced[key].detach()[np.searchsorted(rows, node)].norm()
        return descriptor(key, np.array([node])) / length.clamp_min(1e-12)

    for key, hop in hops:
        if key == "features":
            hop.read_from(features.of)
    for point, weight in zip(*np.polynomial.legendre.leggauss(_N_STEPS), strict=True):
        features.progress = float(point + 1) / 2
        for key, hop in hops:
            if key != "features":
                hop.read_from(partial(descriptor, key))
        views = [view(key) for key in VIEWS if model.used_votes]
        logs = model.finish(model.blend(networks, inputs), views)[0].clamp_min(1e-300).log()
        others = torch.cat([logs[:predicted], logs[predicted + 1 :]])
        (float(weight) / 2 * (logs[predicted] - others.logsumexp(0))).backward()
    used = [key for key in traced if dials[key].grad is not None]
    if used:
        torch.autograd.backward([traced[key] for key in used], [dials[key].grad for key in used])
    return [dial.grad.cpu().double().numpy() for dial in features.dials if dial.grad is not None]


def _memory_use(
    model: Model, networks: Networks, blend: Tensor, views: list[Tensor], predicted: int
) -> tuple[np.ndarray | None, float]:
    """The weight of each cell, and the memory's part in the predicted class's probability."""
    local = sum(
        member.share / len(folds) * (1.0 if each.memory is None else float(each.memory.gate[0, 0]))
        for member, folds in zip(model.members, networks, strict=True)
        for each in folds
    )
    weights, memory = None, networks[0][0].memory
    if model.votes is not None:
        weights = by_cell(match_cells(views, model.votes.keys)[0].cpu().numpy())
        voted = model.votes.share * float(model.votes.read(views)[0, predicted])
        local *= 1 - voted / (voted + (1 - model.votes.share) * float(blend[predicted]))
    elif memory is not None:
        scores = memory.similarity[0]
        is_soft = "summary" in memory.paths
        chosen = torch.arange(len(scores), device=scores.device) == scores.argmax()
        weights = (scores.softmax(0) if is_soft else chosen.float()).cpu().numpy()
    return weights, 0.0 if weights is None else float(np.clip(1 - local, 0, 1))
