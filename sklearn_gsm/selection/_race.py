"""Fit the candidates in turn. Each joins the blend, or is dropped as soon as it lags."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from sklearn_gsm.candidates import Candidate, Problem
from sklearn_gsm.selection._blend import best_share, blend
from sklearn_gsm.selection._folds import EvaluationRows
from sklearn_gsm.selection._model import Member
from sklearn_gsm.targets import Target, mean_squared_error
from sklearn_gsm.utils import thresholds


def race(candidates: list[Candidate], problem: Problem, rows: EvaluationRows) -> list[Member]:
    """A member for each candidate, with shares that sum to 1. A dropped one has a share of 0."""
    members: list[Member] = []
    for candidate in candidates:
        rival = blend_evaluated(members, problem.target) if members else None
        entrant = _compete(candidate, rival, problem, rows)
        for member in members:
            member.share *= 1 - entrant.share
        members.append(entrant)
    shares = [each.share * (each.share >= thresholds.MIN_SHARE_TO_KEEP) for each in members]
    return [replace(m, share=share / sum(shares)) for m, share in zip(members, shares, strict=True)]


def blend_evaluated(members: list[Member], target: Target) -> Tensor:
    """The members' blend on the evaluation rows, of shape (n_folds, n_rows, n_outputs)."""
    used = [member for member in members if member.share > 0]
    return blend((member.evaluated(target) for member in used), [each.share for each in used])


@torch.no_grad()
def add_state(member: Member, state: Any, problem: Problem, rows: EvaluationRows) -> None:
    """Give the member its state for the next fold, and that state's scores."""
    (scores,) = member.candidate.predict([state], problem.graph, rows.rows, problem.target)
    member.states.append(state)
    member.scores.append(problem.trainer.processes.broadcast(scores.float().cpu()))


def _compete(
    candidate: Candidate, rival: Tensor | None, problem: Problem, rows: EvaluationRows
) -> Member:
    """Fit fold after fold while the candidate earns a share beside the blend so far."""
    member, trainer, folds = Member(candidate, share=1.0), problem.trainer, rows.folds
    for fold in folds:
        rival_error = None
        if rival is not None and not candidate.is_cheap and fold is folds[0]:
            rival_error = trainer.processes.broadcast(mean_squared_error(*rows.held_out(rival[:1])))
        add_state(member, state := candidate.fit(problem, fold, rival_error), problem, rows)
        if candidate.is_cheap and fold is not folds[-1]:
            continue  # It can wait for all the evidence.
        scores, labels = rows.held_out(torch.stack(member.scores))
        member.temperature = problem.target.fit_temperature(scores, labels)
        if rival is not None:
            base = rows.held_out(rival[: len(member.scores)])[0]
            own = problem.target.temper(scores, member.temperature)
            member.share = trainer.processes.broadcast(best_share(base, own, labels, trainer.rng))
        has_given_up = candidate.has_given_up(state) and len(folds) > 1
        if member.share < thresholds.MIN_SHARE_TO_TRAIN or has_given_up:
            return replace(member, share=0.0)
    return member
