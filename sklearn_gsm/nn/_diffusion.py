"""Propagation without parameters."""

from collections.abc import Iterable

from torch import Tensor

from sklearn_gsm.nn._sparse import SparseOperator


def personalized_pagerank(
    steps: Iterable[SparseOperator], values: Tensor, teleport: float
) -> Tensor:
    """Iterate toward the fixed point of ``z = (1 - teleport) step @ z + teleport values``.

    Each step may give fewer rows than it takes, as those of a receptive field do.
    """
    spread = values
    for step in steps:
        spread = (step @ spread).lerp_(values[: step.shape[0]], teleport)
    return spread
