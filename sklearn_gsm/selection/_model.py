"""A fitted model as plain data, and prediction from it."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.candidates import Candidate, NetworkCandidate
from sklearn_gsm.memory import Votes, views_of
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.preprocessing import RANK, FeaturePropagation, PreparedGraph
from sklearn_gsm.selection._blend import blend
from sklearn_gsm.selection._reach import is_in_reach
from sklearn_gsm.targets import Target
from sklearn_gsm.training import TrainedNetwork
from sklearn_gsm.utils import map_rows, saved

_NOTABLE_SHARE = 0.25  # Losing stored labels with less of the blend is not worth a warning.


@saved(
    "member", "candidate states temperature share fallback_share", unsaved="scores finishing_time"
)
@dataclass
class Member:
    """A candidate with its state for each fold so far, its temperature and its share of the blend.

    ``fallback_share`` is its share for nodes out of the labels' reach. During a fit,
    ``scores`` has each state's scores for the ``EvaluationRows``, and ``finishing_time`` the
    seconds that it would take to finish this member and predict all rows with it.
    """

    candidate: Candidate
    states: list[Any] = field(default_factory=list)
    temperature: float = 1.0
    share: float = 0.0
    fallback_share: float = 0.0
    scores: list[Tensor] = field(default_factory=list)
    finishing_time: float = 0.0

    def evaluated(self, target: Target) -> Tensor:
        """The calibrated predictions from ``scores``, of shape (n_folds, n_rows, n_outputs)."""
        return target.temper(torch.stack(self.scores), self.temperature)

    def average(self, scores: Iterable[Tensor], target: Target) -> Tensor:
        """The mean calibrated prediction, from each state's scores for any rows."""
        return blend(target.temper(each.double(), self.temperature) for each in scores)


class RowShares(NamedTuple):
    """The members that some rows use, with their shares and the last temperature for each row."""

    members: list[Member]
    shares: list[Tensor]
    temperatures: Tensor


@saved("model", "target propagation members votes temperature fallback_temperature reach")
@dataclass
class Model:
    """The blend of the members, blended with the memory's votes, and calibrated once more.

    Members are in the order of their shares. The leading network is one of them even if its share
    is zero. ``reach`` marks the fitted nodes near labels, if any member reads those over the edges.
    Other nodes, such as all of another graph, get the fallback shares and temperature, which were
    fitted without such members. All methods take distinct ``rows`` in rising order.
    """

    target: Target
    propagation: FeaturePropagation | None
    members: list[Member]
    votes: Votes | None = None
    temperature: float = 1.0
    fallback_temperature: float = 1.0
    reach: np.ndarray | None = None

    def row_shares(self, graph: PreparedGraph, rows: np.ndarray) -> RowShares:
        """The blend for each of the rows."""
        is_near = (
            np.ones(len(rows), dtype=bool)
            if self.reach is None
            else is_in_reach(self.reach, graph, rows)
        )

        stored = sum(member.share for member in self.members if member.candidate.reads_labels)
        if stored >= _NOTABLE_SHARE and is_near.mean() < 0.5 and not graph.is_fitted_graph:
            _warn_of_lost_labels(graph, is_near, stored)

        def by_row(near: float, far: float) -> Tensor:
            return to_tensor(np.where(is_near, near, far)[:, None], graph.device, torch.float64)

        members = [m for m in self.members if np.where(is_near, m.share, m.fallback_share).any()]
        shares = [by_row(member.share, member.fallback_share) for member in members]
        return RowShares(members, shares, by_row(self.temperature, self.fallback_temperature))

    @property
    def vote_share(self) -> float:
        """The weight of the votes in a prediction."""
        return 0.0 if self.votes is None else self.votes.share

    @property
    def leading_network(self) -> tuple[NetworkCandidate, TrainedNetwork]:
        """The network with the largest share, and its state for the first fold."""
        return next(
            (member.candidate, member.states[0])
            for member in self.members
            if isinstance(member.candidate, NetworkCandidate)
        )

    def prepare(
        self, graph: PreparedGraph, rows: np.ndarray, members: list[Member], votes: bool
    ) -> PreparedGraph:
        """The graph with the descriptors that these members, and perhaps the votes, read."""
        readers = [each.candidate for each in members if each.candidate.inputs != "features"]
        if self.propagation is None or graph.descriptors or not (votes or readers):
            return graph
        if any(candidate.reads_other_nodes for candidate in readers):
            rows = np.arange(graph.n_nodes)
        return graph.with_descriptors(self.propagation.transform(graph, rows))

    @torch.no_grad()
    def predict(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The predictions, of shape (n_rows, n_outputs)."""
        row_shares = self.row_shares(graph, rows)
        graph = self.prepare(graph, rows, row_shares.members, self.vote_share > 0)
        scores = (
            m.candidate.predict(m.states, graph, rows, self.target) for m in row_shares.members
        )
        blended = self.blend_members(scores, row_shares)

        def finish_some(places: np.ndarray) -> np.ndarray:
            views = views_of(graph, rows[places]) if self.vote_share else []
            return (
                self.finish(blended[places], views, row_shares.temperatures[places]).cpu().numpy()
            )

        return map_rows(finish_some, np.arange(len(rows)), RANK)

    def blend_members(self, scores: Iterable[Iterable[Tensor]], row_shares: RowShares) -> Tensor:
        """The blend, from the scores of each state of each of the members in use."""
        return blend(
            map(Member.average, row_shares.members, scores, repeat(self.target)), row_shares.shares
        )

    def finish(self, blended: Tensor, views: Sequence[Tensor], temperatures: Tensor) -> Tensor:
        """The predictions, from the members' blend and the views by which rows match the cells."""
        if self.votes is not None and (share := self.vote_share):
            blended = blend([blended, self.votes.read(views)], [1 - share, share])
        return self.target.temper(self.target.inverse_link(blended), temperatures)

    @torch.no_grad()
    def embed(self, graph: PreparedGraph, rows: np.ndarray) -> np.ndarray:
        """The leading network's last hidden vectors."""
        network, state = self.leading_network
        graph = self.prepare(graph, rows, [Member(network)], votes=False)
        return network.embed(state, graph, rows, self.target).cpu().numpy()


def _warn_of_lost_labels(graph: PreparedGraph, is_near: np.ndarray, share: float) -> None:
    n_found = np.sum(graph.fitted_nodes[: graph.n_rows] >= 0)
    warnings.warn(
        f"{np.sum(~is_near):,} of {len(is_near):,} rows cannot read the stored labels, which have "
        f"{share:.0%} of this model's weight, and are predicted without them. "
        f"{n_found:,} of this graph's {graph.n_rows:,} nodes are "
        "recognised as fitted ones. If it is another graph, that is as it should be. Otherwise "
        "include the fitted nodes, with their ids and most of their edges, or fit again.",
        stacklevel=2,
    )
