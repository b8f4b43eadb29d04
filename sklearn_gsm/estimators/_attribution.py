"""Divide one node's prediction among columns and among nodes, by integrated gradients.

The path leads from a graph in which every node has the mean features to the real one. Edges stay.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.candidates import FeaturePath, MemoryCandidate, NetworkCandidate
from sklearn_gsm.memory import VIEWS, by_cell, match_cells, summarize, views_of
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.selection import Model, RowShares

_N_STEPS = 16


@dataclass
class Attribution:
    """For one ``output`` of a node, ``columns`` and ``nodes`` are two divisions of one total."""

    node: int
    prediction: np.ndarray
    output: int
    columns: np.ndarray
    nodes: np.ndarray
    neighbors: np.ndarray
    cell_weights: np.ndarray | None
    memory_share: float


def attribute(model: Model, graph: PreparedGraph, node: int, output: int | None) -> Attribution:
    """Explain that output of the node or, by default, its likeliest class or first target."""
    rows, target = np.array([node]), model.target
    graph = model.prepare(graph, rows, model.members, model.votes is not None)
    path = FeaturePath(graph, model.propagation)
    row_shares = model.row_shares(graph, rows)
    traces = [each.candidate.trace(each.states, path, rows, target) for each in row_shares.members]
    traced_views = [path.vectors(name, rows) for name in VIEWS if model.vote_share]

    with torch.no_grad():
        blended = model.blend_members((trace() for trace in traces), row_shares)
        views = [] if model.votes is None else views_of(graph, rows)
        prediction = model.finish(blended, views, row_shares.temperatures)[0].cpu().numpy()
        if output is None:
            output = int(prediction.argmax()) if target.estimator_type == "classifier" else 0
        cell_weights, memory_share = _memory_use(
            model, row_shares, graph, rows, blended, views, output
        )
        lengths = [view.to_dense().norm().clamp_min(1e-12) for view in traced_views]

    for point, weight in zip(*np.polynomial.legendre.leggauss(_N_STEPS), strict=True):
        path.progress = float(point + 1) / 2
        views = [
            view.to_dense() / length for view, length in zip(traced_views, lengths, strict=True)
        ]
        on_path = model.finish(
            model.blend_members((trace() for trace in traces), row_shares),
            views,
            row_shares.temperatures,
        )[0]
        if on_path.requires_grad:
            (float(weight) / 2 * target.explained_value(on_path, output)).backward()
    by_node, by_column = (target.explained_unit(output) * each for each in path.contributions())
    linked = np.append(graph.edges.adjacency[rows].indices, graph.edges.reverse[rows].indices)
    neighbors = np.setdiff1d(linked, rows)
    # The value of a key that no other row holds only reflects the node's own features.
    is_own = (neighbors >= graph.n_rows) & (np.diff(graph.edges.adjacency[neighbors].indptr) == 1)
    by_node[node] += by_node[neighbors[is_own]].sum()
    by_node[neighbors[is_own]], neighbors = 0, neighbors[~is_own]
    return Attribution(
        node, prediction, output, by_column, by_node, neighbors, cell_weights, memory_share
    )


def _memory_use(
    model: Model,
    row_shares: RowShares,
    graph: PreparedGraph,
    rows: np.ndarray,
    blended: Tensor,
    views: list[Tensor],
    output: int,
) -> tuple[np.ndarray | None, float]:
    """The weight of each cell, and the memory's share of the prediction."""
    weights, share = None, 0.0
    shares = {
        id(member): float(each)
        for member, each in zip(row_shares.members, row_shares.shares, strict=True)
    }
    for member in sorted(model.members, key=lambda each: each.candidate.reads_labels):
        candidate, own_share = member.candidate, shares.get(id(member), 0.0)
        if isinstance(candidate, MemoryCandidate):
            memory, share = member.states[0], share + own_share
            if weights is None:
                weights = memory.cell_weights(summarize(memory.summary, graph, rows))[0]
        elif isinstance(candidate, NetworkCandidate) and candidate.config.paths:
            for state in member.states:
                paths, similarity = candidate.read_memory(state, graph, rows, model.target)
                share += own_share / len(member.states) * (1 - float(paths[0, 0]))
                if weights is None:  # Without the summary, a node reads only its best cell.
                    weights = similarity[0].softmax(0)
                    if "summary" not in candidate.config.paths:
                        weights = (weights == weights.max()).float()
    if model.votes is not None:
        voted = model.vote_share
        if weights is None or model.leading_network[1].cells is not None:
            weights = by_cell(match_cells(views, model.votes.keys)[0])
        if model.target.estimator_type == "classifier":  # Probabilities are sums of positive parts.
            part = voted * float(model.votes.read(views)[0, output])
            voted = part / max(part + (1 - voted) * float(blended[0, output]), 1e-300)
        share += (1 - share) * voted
    return None if weights is None else weights.cpu().numpy(), float(np.clip(share, 0, 1))
