"""From a prepared graph and labels to a model: race the candidates, blend them, add the votes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from skorch.history import History
from torch import Tensor

from sklearn_gsm.candidates import NetworkCandidate, Problem, propose_candidates
from sklearn_gsm.memory import VIEWS, Cells, Votes, VoteTable
from sklearn_gsm.nn import backbone_class
from sklearn_gsm.preprocessing import FEW_STEPS, MANY_STEPS, FeaturePropagation
from sklearn_gsm.selection._blend import best_share, blend
from sklearn_gsm.selection._folds import EvaluationRows, make_folds
from sklearn_gsm.selection._model import Member, Model
from sklearn_gsm.selection._probe import Probe, choose_propagation
from sklearn_gsm.selection._race import add_state, blend_evaluated, race
from sklearn_gsm.selection._report import CellUsage, tabulate
from sklearn_gsm.targets import Fold, Labels
from sklearn_gsm.utils import from_plain, thresholds, to_plain


class Selection(NamedTuple):
    """The model, every node's predictions, and the record of how they came about."""

    model: Model
    predictions: np.ndarray
    history: History
    table: list[dict[str, Any]]
    usage: CellUsage | None


def select_model(problem: Problem, validation: Labels | None, probe: Probe) -> Selection:
    """Make one fit. Without ``validation`` labels, the training labels take turns at that."""
    problem, propagation = _propagate_features(problem, probe)
    rows = _choose_evaluation_rows(problem, validation)
    can_compare = len(rows.folds[0].held_out) > 0
    entrants = race(propose_candidates(problem, can_compare), problem, rows)
    model = Model(problem.target, propagation, _keep_members(entrants), None, 1.0)
    blended = blend_evaluated(model.members, problem.target)
    cells, table = _open_memory(model, problem, rows)
    voted, vote_share = _add_votes(blended, table, problem, rows)
    predictions, labels = rows.held_out(voted)
    model.temperature = model.target.fit_temperature(model.target.inverse_link(predictions), labels)
    report = tabulate(entrants, blended, None if table is None else voted, rows)

    if validation is None and problem.parameters.backbone != "auto" and can_compare:
        rows = replace(rows, folds=[Fold(problem.labels, problem.labels[:0])])
        model.members = [_refit(model.members[0], problem, rows)]
        blended = blend_evaluated(model.members, problem.target)
        if model.leading_network[1].cells is not None:
            cells, table = _open_memory(model, problem, rows)
    if table is not None:
        model.votes = Votes(
            table.keys, table.tally(blended, rows.folds).mean(0).numpy(), vote_share
        )
    history, model = model.leading_network[1].history, _as_saved(model, problem)
    usage = None if cells is None else CellUsage.of(cells, table, model, problem.graph)
    everyone = np.arange(problem.graph.n_nodes)
    return Selection(model, model.predict(problem.graph, everyone), history, report, usage)


def _propagate_features(
    problem: Problem, probe: Probe
) -> tuple[Problem, FeaturePropagation | None]:
    """The problem with descriptors and the probe's findings, if anything will read them."""
    parameters = problem.parameters
    is_automatic = parameters.backbone == "auto"
    backbone = backbone_class("ppr" if is_automatic else parameters.backbone)
    reads_descriptors = backbone.inputs != "features"
    if not (reads_descriptors or backbone.needs_direction or "votes" in parameters.memory_paths):
        return problem, None
    # Votes should not widen the receptive field of a backbone that looks only a few hops far.
    n_steps = MANY_STEPS if reads_descriptors else FEW_STEPS
    propagation, descriptors, direction = choose_propagation(
        problem.graph, probe, problem.n_labels, n_steps, is_automatic and problem.has_few_labels
    )
    graph, helps = problem.graph.with_descriptors(descriptors), propagation.direction is not None
    return replace(problem, graph=graph, direction=direction, edges_help=helps), propagation


def _choose_evaluation_rows(problem: Problem, validation: Labels | None) -> EvaluationRows:
    """The default cross-fits. A named backbone is one network: it tries one fold, then refits."""
    labels, parameters, rng = problem.labels, problem.parameters, problem.trainer.rng
    has_votes = "votes" in parameters.memory_paths
    if validation is not None:
        folds = [Fold(labels, validation.sample(thresholds.MAX_HELD_OUT, rng))]
    elif parameters.backbone == "auto":
        folds = make_folds(labels, rng)
    elif parameters.patience is None and not has_votes:
        folds = [Fold(labels, labels[:0])]  # Nothing is left to decide.
    else:
        folds = make_folds(labels, rng)[:1]
    return EvaluationRows.draw(folds, problem.graph.n_nodes, thresholds.MAX_VOTERS * has_votes, rng)


def _keep_members(entrants: list[Member]) -> list[Member]:
    """Those with a share, the largest first; and one network in any case, for ``embed``."""
    ranked = sorted(entrants, key=lambda member: -member.share)
    network = next(each for each in ranked if isinstance(each.candidate, NetworkCandidate))
    return [member for member in ranked if member.share > 0 or member is network]


def _open_memory(
    model: Model, problem: Problem, rows: EvaluationRows
) -> tuple[Cells | None, VoteTable | None]:
    """The cells, which are the leading network's if it has any, and the table for their votes."""
    cells, graph = model.leading_network[1].cells, problem.graph
    if "votes" not in problem.parameters.memory_paths:
        return cells, None
    if cells is None:
        n_cells = int(np.clip(np.sqrt(graph.n_nodes), 2 * model.target.n_outputs, 256))
        cells = problem.choose_cells("diffused", n_cells)
    return cells, VoteTable(graph, rows.rows, cells.centers, problem.parameters.n_neighbors)


def _add_votes(
    blended: Tensor, table: VoteTable | None, problem: Problem, rows: EvaluationRows
) -> tuple[Tensor, float]:
    """The blend with the share of the votes that the held-out labels support, and that share."""
    predictions, labels = rows.held_out(blended)
    if table is None or not len(labels):
        return blended, 0.0
    votes = table.matches @ table.tally(blended, rows.folds)
    share = best_share(predictions, rows.held_out(votes)[0], labels, problem.trainer.rng)
    share = min(share, thresholds.MAX_VOTE_SHARE)
    return blend([blended, votes], [1 - share, share]), share


def _refit(member: Member, problem: Problem, rows: EvaluationRows) -> Member:
    """The member with one state, from the only fold of ``rows``, and its earlier temperature."""
    refitted = replace(member, states=[], scores=[])
    state = member.candidate.refit(problem, rows.folds[0], member.states[0])
    add_state(refitted, state, problem, rows)
    return refitted


def _as_saved(model: Model, problem: Problem) -> Model:
    """Rank 0's model, without what only the fit needed."""
    if model.propagation is not None:
        used = {*VIEWS, *(member.candidate.inputs for member in model.members)}
        descriptors = {k: v for k, v in model.propagation.descriptors.items() if k in used}
        model.propagation = replace(model.propagation, descriptors=descriptors)
    return from_plain(problem.trainer.processes.broadcast(to_plain(model)))
