"""From a prepared graph and labels to a model: race the candidates, blend them, add the votes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch
from skorch.history import History
from torch import Tensor

from sklearn_gsm.candidates import NetworkCandidate, Problem, propose_candidates
from sklearn_gsm.memory import VIEWS, Cells, Votes, VoteTable
from sklearn_gsm.nn import PAPER_PATHS, backbone_class
from sklearn_gsm.preprocessing import FEW_STEPS, MANY_STEPS, FeaturePropagation
from sklearn_gsm.selection._blend import best_share, blend
from sklearn_gsm.selection._folds import EvaluationRows, make_folds
from sklearn_gsm.selection._model import Member, Model
from sklearn_gsm.selection._probe import Probe, choose_propagation
from sklearn_gsm.selection._race import add_state, blend_evaluated, race
from sklearn_gsm.selection._reach import find_reach
from sklearn_gsm.selection._report import WITHOUT_LABELS, tabulate
from sklearn_gsm.selection._usage import CellUsage, describe_usage
from sklearn_gsm.targets import Fold, Labels
from sklearn_gsm.utils import from_plain, thresholds, time_limit, to_plain


class Selection(NamedTuple):
    """The model, every node's predictions, and the record of how they came about."""

    model: Model
    predictions: np.ndarray
    history: History
    table: list[dict[str, Any]]
    usage: CellUsage | None


def select_model(problem: Problem, validation: Labels | None, probe: Probe) -> Selection:
    """Make one fit. Without ``validation`` labels, the training labels take turns at that."""
    progress = problem.trainer.progress
    with progress.step("propagating the features", 0.03):
        problem, propagation = _propagate_features(_without_idle_votes(problem), probe)
    rows = _choose_evaluation_rows(problem, validation)
    can_compare = len(rows.folds[0].held_out) > 0
    fits_again = problem.parameters.backbone != "auto" and validation is None and can_compare
    with progress.step(None, 0.5 if fits_again else 0.9):
        entrants, skipped = race(propose_candidates(problem, can_compare), problem, rows)
    model = Model(problem.target, propagation, _keep_members(entrants, problem))
    cells, table = _open_votes(model, problem, rows)
    blends, vote_share = _calibrate(model, entrants, table, problem, rows)
    report = tabulate(entrants, skipped, blends, rows)
    if not problem.graph.is_table and any(each.candidate.reads_labels for each in model.members):
        model.reach = find_reach(problem.graph.edges.both_ways, rows.folds[0], problem.labels)

    if validation is None and can_compare:
        # The race has left time for this, and half of it would be of no use.
        with progress.step("learning from all labels", 0.8), time_limit(np.inf):
            rows = _learn_from_all_labels(model, problem, rows)
        if problem.parameters.backbone != "auto" and model.leading_network[1].cells is not None:
            cells, table = _open_votes(model, problem, rows)
    if table is not None:
        tallies = table.tally(blend_evaluated(model.members, problem.target), rows.folds)
        model.votes = Votes(table.keys, tallies.mean(0).numpy(), vote_share)
    history, model = model.leading_network[1].history, _as_saved(model, problem)
    with progress.step("predicting", 0.8):
        predictions = model.predict(problem.graph, np.arange(problem.graph.n_rows))
    usage = describe_usage(model, entrants, cells, table, predictions, problem)
    return Selection(model, predictions, history, report, usage)


def _without_idle_votes(problem: Problem) -> Problem:
    """Votes carry predictions, which add nothing where labels are many. "auto" leaves them out."""
    parameters = problem.parameters
    if problem.has_few_labels or not parameters.has_automatic_paths:
        return problem
    paths = [path for path in parameters.memory_paths if path != "votes"]
    return replace(problem, parameters=Bunch(**parameters | {"memory_paths": paths}))


def _propagate_features(
    problem: Problem, probe: Probe
) -> tuple[Problem, FeaturePropagation | None]:
    """The problem with descriptors and the probe's findings, if anything will read them."""
    parameters = problem.parameters
    is_automatic = parameters.backbone == "auto"
    backbone = backbone_class("ppr" if is_automatic else parameters.backbone)
    reads_descriptors = backbone.inputs != "features"
    if not (reads_descriptors or backbone.needs_direction or _has_outer_path(parameters)):
        return problem, None
    # The memory should not widen the receptive field of a backbone that looks only a few hops far.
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
    elif parameters.patience is None and not _has_outer_path(parameters):
        folds = [Fold(labels, labels[:0])]  # Nothing is left to decide.
    else:
        folds = make_folds(labels, rng)[:1]
    return EvaluationRows.draw(folds, problem.graph.n_rows, thresholds.MAX_VOTERS * has_votes, rng)


def _has_outer_path(parameters: Bunch) -> bool:
    """Whether the memory has a path outside the network, whose share held-out labels decide."""
    return bool(set(parameters.memory_paths) - set(PAPER_PATHS))


def _keep_members(entrants: list[Member], problem: Problem) -> list[Member]:
    """Those with a share, the largest first; and one network in any case, for ``embed``."""
    ranked = sorted(entrants, key=lambda member: (-member.share, -member.fallback_share))
    network = next(each for each in ranked if isinstance(each.candidate, NetworkCandidate))
    falls_back = not problem.graph.is_table  # A new row of a table is linked to the fitted ones.
    return [m for m in ranked if m.share or (falls_back and m.fallback_share) or m is network]


def _open_votes(
    model: Model, problem: Problem, rows: EvaluationRows
) -> tuple[Cells | None, VoteTable | None]:
    """The cells of the paper's paths or else of the votes, and the table for those votes."""
    cells, graph = model.leading_network[1].cells, problem.graph
    if "votes" not in problem.parameters.memory_paths:
        return cells, None
    if cells is None:
        n_cells = int(np.clip(np.sqrt(graph.n_rows), 2 * model.target.n_outputs, 256))
        cells = problem.choose_cells("diffused", n_cells)
    return cells, VoteTable(graph, rows.rows, cells.centers, problem.parameters.n_neighbors)


def _calibrate(
    model: Model,
    entrants: list[Member],
    table: VoteTable | None,
    problem: Problem,
    rows: EvaluationRows,
) -> tuple[dict[str, Tensor], float]:
    """Fit the model's temperatures. Returns the blends to report, and the share of the votes."""
    target, share = model.target, 0.0
    fallback, whole = (blend_evaluated(entrants, target, each) for each in (True, False))
    has_labels = any(each.candidate.reads_labels for each in entrants)
    blends = {WITHOUT_LABELS: fallback, "blend": whole} if has_labels else {"blend": whole}
    if table is not None:
        votes = table.matches @ table.tally(whole, rows.folds)
        predictions, labels = rows.held_out(whole)
        share = best_share(predictions, rows.held_out(votes)[0], labels, problem.trainer.rng)
        share = min(share, thresholds.MAX_VOTE_SHARE)
        fallback, whole = (blend([each, votes], [1 - share, share]) for each in (fallback, whole))
        blends["blend with votes"] = whole
    model.fallback_temperature, model.temperature = (
        target.fit_temperature(*rows.held_out(target.inverse_link(each)))
        for each in (fallback, whole)
    )
    return blends, share


def _learn_from_all_labels(model: Model, problem: Problem, rows: EvaluationRows) -> EvaluationRows:
    """Let the members use the labels that were held out. Returns the rows of their ``scores``.

    The default keeps its networks of all folds, and a named backbone is trained once more.
    """
    if problem.parameters.backbone == "auto":
        for member in model.members:
            member.states = member.candidate.finalize(problem, member.states)
        return rows
    rows = replace(rows, folds=[Fold(problem.labels, problem.labels[:0])])
    for member in model.members:
        state = member.candidate.refit(problem, rows.folds[0], member.states[0])
        member.states, member.scores = [], []
        add_state(member, state, problem, rows)
    return rows


def _as_saved(model: Model, problem: Problem) -> Model:
    """Rank 0's model, without what only the fit needed."""
    if model.propagation is not None:
        used = {*VIEWS, *(member.candidate.inputs for member in model.members)}
        descriptors = {k: v for k, v in model.propagation.descriptors.items() if k in used}
        model.propagation = replace(model.propagation, descriptors=descriptors)
    return from_plain(problem.trainer.processes.broadcast(to_plain(model)))
