"""Equations 7 and 8: attention over a cell's nodes, without a node-by-member matrix."""

import torch
from torch import Tensor

SLOPE = 0.2  # of the LeakyReLU


def borrow(
    node_terms: Tensor, cell: Tensor, member_terms: Tensor, values: Tensor, occupied: Tensor
) -> Tensor:
    """For each node i, ``sum_j softmax_j(LeakyReLU(p_i + t_j)) v_j`` over the members of its cell.

    Members with ``t_j > -p_i`` weigh ``exp(p_i) exp(t_j)``, and the others the same to the power
    SLOPE. With the members sorted by t, two running sums therefore answer every node exactly.

    Parameters
    ----------
    node_terms, cell : shape (n_nodes,)
        p, and the cell that each node reads.
    member_terms, occupied : shape (n_cells, size)
        t, and 1 where a slot holds a member. Empty slots repeat a member's t.
    values : shape (width, n_cells, size)
        v, zero in empty slots.

    Returns
    -------
    shape (width, n_nodes)
    """
    n_cells, size = member_terms.shape
    terms, order = member_terms.sort(dim=1, descending=True)
    # Measured from the cell's largest term, no exponent is positive.
    top = terms[:, :1].detach()
    terms = terms - top
    peaks = node_terms + top[:, 0].index_select(0, cell)

    summands = torch.cat([values, occupied[None]])
    summands = summands.gather(2, order.expand_as(summands))
    padding = summands.new_zeros(len(summands), n_cells, 1)
    steep = torch.cat([padding, summands * terms.exp()], 2).cumsum(2)
    flat = torch.cat([summands * (SLOPE * terms).exp(), padding], 2).flip(2).cumsum(2).flip(2)

    slot = _count_steep(terms.detach(), peaks.detach(), cell) + cell * (size + 1)
    slot = slot.expand(len(summands), -1)
    steep_share = torch.sigmoid((1 - SLOPE) * peaks)
    sums = steep.flatten(1).gather(1, slot) * steep_share
    sums = torch.addcmul(sums, flat.flatten(1).gather(1, slot), torch.sigmoid((SLOPE - 1) * peaks))
    weighted, total = sums.split([len(values), 1])
    return weighted / total


def _count_steep(terms: Tensor, peaks: Tensor, cell: Tensor) -> Tensor:
    """How many slots of each node's cell have ``peak + term > 0``; ``terms`` fall from 0."""
    n_cells, size = terms.shape
    # One search serves all cells once each has its own stretch of the number line.
    gaps = -terms.double()
    stretch = gaps.max() + 1
    starts = torch.arange(n_cells, device=terms.device)[:, None] * stretch
    found = torch.searchsorted((gaps + starts).flatten(), peaks + cell * stretch)
    return (found - cell * size).clamp_(0, size)
