"""Fit the candidates in turn. Each joins the blend, or is dropped as soon as it lags."""

from dataclasses import replace
from itertools import compress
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
    """A member for each candidate, with both kinds of shares. A dropped one has shares of 0."""
    members: list[Member] = []
    for candidate in candidates:
        rival = blend_evaluated(members, problem.target) if members else None
        entrant = _compete(candidate, rival, problem, rows)
        for member in members:
            member.share *= 1 - entrant.share
        members.append(entrant)
        if not candidate.reads_labels:
            for member, share in zip(members, _worth_keeping(members), strict=True):
                member.fallback_share = share
    return [replace(m, share=s) for m, s in zip(members, _worth_keeping(members), strict=True)]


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
