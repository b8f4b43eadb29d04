"""Fit the candidates in turn. Each joins the blend, or is dropped as soon as it lags."""

from dataclasses import replace
from itertools import compress
from time import monotonic
from typing import Any

import torch
from torch import Tensor

from sklearn_gsm.candidates import Candidate, Problem
from sklearn_gsm.selection._blend import best_share, blend
from sklearn_gsm.selection._folds import EvaluationRows
from sklearn_gsm.selection._model import Member
from sklearn_gsm.targets import Target, mean_squared_error
from sklearn_gsm.utils import OutOfTime, check_time, thresholds, time_left, time_limit

_DEAR_COST = 4  # How much longer a candidate that is not cheap takes; only the progress bar asks.


def race(
    candidates: list[Candidate], problem: Problem, rows: EvaluationRows
) -> tuple[list[Member], list[Candidate]]:
    """The members, with both kinds of shares, and the candidates for which there was no time.

    A dropped member has shares of 0. The first candidate is never skipped.
    """
    members: list[Member] = []
    skipped, costs = [], [1 if each.is_cheap else _DEAR_COST for each in candidates]
    for place, candidate in enumerate(candidates):
        rival = blend_evaluated(members, problem.target) if members else None
        seconds = _allowance(candidates[place:], members)
        with problem.trainer.progress.step(None, costs[place] / sum(costs[place:])):
            try:
                with time_limit(seconds):
                    entrant = _compete(candidate, rival, problem, rows)
            except OutOfTime:
                skipped.append(candidate)
                continue
        for member in members:
            member.share *= 1 - entrant.share
        members.append(entrant)
        if not candidate.reads_labels:
            for member, share in zip(members, _worth_keeping(members), strict=True):
                member.fallback_share = share
    shares = _worth_keeping(members)
    return [replace(m, share=s) for m, s in zip(members, shares, strict=True)], skipped


def _allowance(waiting: list[Candidate], members: list[Member]) -> float:
    """The seconds for the first of the waiting candidates, once the members' needs are set aside.

    Those that read labels come last and often matter most, so each other one gets only about
    twice an even share. Most need less, and leave the rest.
    """
    needed = sum(each.finishing_time for each in members if each.share or each.fallback_share)
    n_sharing = 1 if waiting[0].reads_labels else (len(waiting) + 1) / 2
    return (time_left() - needed) / n_sharing


def _worth_keeping(members: list[Member]) -> list[float]:
    """The members' shares without the small ones, scaled to sum to 1."""
    shares = [each.share * (each.share >= thresholds.MIN_SHARE_TO_KEEP) for each in members]
    return [share / sum(shares) for share in shares]


def blend_evaluated(members: list[Member], target: Target, is_fallback: bool = False) -> Tensor:
    """The members' blend on the evaluation rows, of shape (n_folds, n_rows, n_outputs)."""
    shares = [member.fallback_share if is_fallback else member.share for member in members]
    return blend(
        (member.evaluated(target) for member in compress(members, shares)), filter(None, shares)
    )


@torch.no_grad()
def add_state(member: Member, state: Any, problem: Problem, rows: EvaluationRows) -> None:
    """Give the member its state for the next fold, and that state's scores."""
    (scores,) = member.candidate.predict([state], problem.graph, rows.rows, problem.target)
    member.states.append(state)
    member.scores.append(problem.trainer.processes.broadcast(scores.float().cpu()))


def _fit_in_time(
    member: Member,
    problem: Problem,
    rows: EvaluationRows,
    rival_error: float | None,
    can_skip: bool,
) -> Any:
    """Add and return the state for the next fold, and estimate ``member.finishing_time``."""
    candidate, n_done, start = member.candidate, len(member.states), monotonic()
    if can_skip:
        check_time()
    # What can stop at any moment shares its time among the folds, and the work after them.
    with time_limit(time_left() / (len(rows.folds) - n_done + 1.5 if candidate.can_stop else 1)):
        state = candidate.fit(problem, rows.folds[n_done], rival_error)
    fitted = monotonic()
    add_state(member, state, problem, rows)
    # The surroundings of a few rows already cover much of a graph.
    growth = (problem.graph.n_rows / len(rows.rows)) ** (0.5 if candidate.reads_other_nodes else 1)
    predicting = (monotonic() - fitted) * growth
    fits_again = candidate.merges_folds or problem.parameters.backbone != "auto"
    member.finishing_time = predicting + (fitted - start if fits_again else n_done * predicting)
    if can_skip and member.finishing_time > time_left() and n_done + 1 == len(rows.folds):
        raise OutOfTime
    return state


def _compete(
    candidate: Candidate, rival: Tensor | None, problem: Problem, rows: EvaluationRows
) -> Member:
    """Fit fold after fold while the candidate earns a share beside the blend so far."""
    member, trainer, folds = Member(candidate, share=1.0), problem.trainer, rows.folds
    for number, fold in enumerate(folds):
        rival_error, n_left = None, len(folds) - number
        if rival is not None and not candidate.is_cheap and fold is folds[0]:
            rival_error = trainer.processes.broadcast(mean_squared_error(*rows.held_out(rival[:1])))
        with trainer.progress.step(f"{candidate.name}, fold {number + 1}", 1 / n_left):
            state = _fit_in_time(member, problem, rows, rival_error, can_skip=rival is not None)
        if candidate.is_cheap and fold is not folds[-1]:
            continue  # It can wait for all the evidence.
        scores, labels = rows.held_out(torch.stack(member.scores))
        member.temperature = problem.target.fit_temperature(scores, labels)
        if rival is not None:
            base = rows.held_out(rival[: len(member.scores)])[0]
            own = problem.target.temper(scores, member.temperature)
            optimism = thresholds.NETWORK_OPTIMISM * candidate.reads_labels
            share = best_share(base, own, labels, trainer.rng, optimism)
            member.share = trainer.processes.broadcast(share)
        has_given_up = candidate.has_given_up(state) and len(folds) > 1
        needed = (
            thresholds.MIN_SHARE_TO_KEEP
            if candidate.reads_labels
            else thresholds.MIN_SHARE_TO_TRAIN
        )
        if member.share < needed or has_given_up:
            return replace(member, share=0.0)
    return member
