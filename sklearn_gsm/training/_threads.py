"""Small networks train faster on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._sparse import SparseOperator

# Multiplications in a sparse product, below which a second thread costs more than it saves.
_SMALL_STEP = 2**24
_DENSE_DISCOUNT, _ELEMENTWISE = 8, 32


@contextmanager
def threads_for(inputs: NetworkInput, hidden_size: int) -> Iterator[None]:
    """It goes by sizes, not by timing, since the number of threads changes the last digits."""
    features, hops = inputs.first.features, [inputs.first, *inputs.later]
    work = sum(_ELEMENTWISE * hop.n_outputs for hop in hops)
    work += sum(len(each.values) for hop in hops for each in hop.operators if each is not None)
    if isinstance(features, SparseOperator):
        work += len(features.values)
    else:
        work += inputs.first.n_outputs * inputs.first.source.shape[1] // _DENSE_DISCOUNT
    before = torch.get_num_threads()
    if before == 1 or work * hidden_size >= _SMALL_STEP:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
