"""Propagation without parameters."""

from torch import Tensor

from sklearn_gsm.nn._sparse import SparseOperator


def personalized_pagerank(
    step: SparseOperator, values: Tensor, teleport: float, n_steps: int
) -> Tensor:
    """Iterate toward the fixed point of ``z = (1 - teleport) step @ z + teleport values``."""
    spread = values
    for _ in range(n_steps):
        spread = (step @ spread).lerp_(values, teleport)
    return spread
