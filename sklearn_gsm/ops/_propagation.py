"""Propagation without parameters."""

from collections.abc import Iterable

from torch import Tensor

from sklearn_gsm.ops._sparse import SparseOperator


def propagate(steps: Iterable[SparseOperator], values: Tensor, teleport: float) -> Tensor:
    """Personalised PageRank: ``z = (1 - teleport) step @ z + teleport values`` for each step.

    z starts at ``values``, of shape (n_nodes, width), as in APPNP (Gasteiger et al. 2019). A step
    may give fewer rows than it takes, as those of a receptive field do.
    """
    spread = values
    for step in steps:
        spread = (step @ spread).lerp_(values[: step.shape[0]], teleport)
    return spread
