"""The memory's cells, and how the fitted nodes use them."""

from typing import NamedTuple

import numpy as np
import torch

from sklearn_gsm.candidates import MemoryCandidate, Problem
from sklearn_gsm.memory import (
    VIEWS,
    Cells,
    LabelledMemory,
    VoteTable,
    by_cell,
    cut_cells,
    summarize,
)
from sklearn_gsm.selection._model import Member, Model
from sklearn_gsm.utils import draw_rows, thresholds


class CellUsage(NamedTuple):
    """What ``memory_`` shows. ``means`` has each cell's mean prediction, if it is known."""

    cells: Cells
    n_nodes: np.ndarray
    means: np.ndarray | None
    gate: dict[str, float] | None
    view_weights: dict[str, float] | None
    codes: np.ndarray | None  # the label of each cell's medoid


@torch.no_grad()
def describe_usage(
    model: Model,
    entrants: list[Member],
    cells: Cells | None,
    table: VoteTable | None,
    predictions: np.ndarray,
    problem: Problem,
) -> CellUsage | None:
    """Describe the cells that the model reads.

    Those of the paper's paths come first. The labelled ones follow, unless they have no share and
    there are the votes' ``cells``.
    """
    graph, (network, state) = problem.graph, model.leading_network
    gate = means = view_weights = matches = codes = None
    if state.cells is not None:
        gates, matches = network.read_memory(state, graph, np.arange(graph.n_rows), model.target)
        gate = dict(zip(["local", *network.config.paths], gates.mean(0).tolist(), strict=True))
    if table is not None and model.votes is not None:
        matches, means = (
            by_cell(table.matches),
            np.mean(np.split(model.votes.tallies, len(VIEWS)), axis=0),
        )
    for member in (each for each in entrants if isinstance(each.candidate, MemoryCandidate)):
        memory: LabelledMemory = member.states[0]
        gate = {path: (1 - member.share) * share for path, share in (gate or {"local": 1}).items()}
        gate["labels"], view_weights = member.share, memory.view_weights
        if cells is None or (member.share and state.cells is None):
            rows, centers = draw_rows(graph.n_rows, thresholds.MAX_COUNTED), memory.encoder.centers
            matches = memory.cell_weights(summarize(memory.summary, graph, rows)).cpu()
            # The medoid itself is counted, so that no cell is empty.
            weights = matches.T.double().numpy()
            means = (weights @ predictions[rows] + predictions[centers]) / (
                weights.sum(axis=1) + 1
            )[:, None]
            labelled, first = np.unique(problem.labels.rows, return_index=True)
            codes = problem.labels.codes[first[np.searchsorted(labelled, centers)]]
            no_features, n_hops = np.empty((graph.n_nodes, 0)), problem.parameters.n_hops
            cells = cut_cells(
                no_features, graph.edges.adjacency, centers, n_hops, problem.trainer.rng
            )
    if cells is None or matches is None:
        return None
    counts = np.bincount(matches.argmax(1).cpu().numpy(), minlength=len(cells.centers))
    return CellUsage(
        cells,
        np.rint(counts * graph.n_rows / len(matches)).astype(int),
        means,
        gate,
        view_weights,
        codes,
    )
