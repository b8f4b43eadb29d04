"""The models that a fit chooses among, one kind in each file."""

from collections.abc import Callable, Sequence

from sklearn_gsm.candidates._base import Candidate, Problem
from sklearn_gsm.candidates._defaults import (
    deep_networks,
    perceptrons,
    self_trained_perceptrons,
    shallow_network,
)
from sklearn_gsm.candidates._feature_path import FeaturePath
from sklearn_gsm.candidates._network import NetworkCandidate, network_config

# Each function takes a Problem, and returns the candidates that are worth trying on it. They are
# tried in this order, so the cheapest come first.
DEFAULT_CANDIDATES: list[Callable[[Problem], Sequence[Candidate]]] = [
    perceptrons,
    self_trained_perceptrons,
    deep_networks,
    shallow_network,
]


def propose_candidates(problem: Problem, can_compare: bool) -> list[Candidate]:
    """The named backbone alone, or the default list if any labels are held out to compare by."""
    backbone = problem.parameters.backbone
    if backbone != "auto" or not can_compare:
        return [
            NetworkCandidate(network_config("ppr" if backbone == "auto" else backbone, problem))
        ]
    return [candidate for propose in DEFAULT_CANDIDATES for candidate in propose(problem)]
