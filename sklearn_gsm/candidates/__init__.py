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
from sklearn_gsm.candidates._memory import MemoryCandidate
from sklearn_gsm.candidates._network import NetworkCandidate, network_config
from sklearn_gsm.candidates._trees import boosted_trees

# Each function takes a Problem, and returns the candidates that are worth trying on it. They are
# tried in this order, so the cheapest come first.
DEFAULT_CANDIDATES: list[Callable[[Problem], Sequence[Candidate]]] = [
    perceptrons,
    self_trained_perceptrons,
    deep_networks,
    shallow_network,
    boosted_trees,
]


def propose_candidates(problem: Problem, can_compare: bool) -> list[Candidate]:
    """The named backbone, or the default list if labels are held out to compare by; and the memory.

    Those that read labels come last, so that the blend of the others can stand alone.
    """
    backbone = problem.parameters.backbone
    candidates: list[Candidate] = []
    if "labels" in problem.parameters.memory_paths:
        candidates.append(MemoryCandidate())
    if backbone != "auto" or not can_compare:
        config = network_config("ppr" if backbone == "auto" else backbone, problem)
        return [NetworkCandidate(config), *candidates]
    candidates += [candidate for propose in DEFAULT_CANDIDATES for candidate in propose(problem)]
    return sorted(candidates, key=lambda candidate: candidate.reads_labels)
