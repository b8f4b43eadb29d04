"""Equations 7 and 8: attention over a cell's nodes, without a node-by-member matrix."""

import torch
from torch import Tensor
from torch.nn import functional

SLOPE = 0.2  # of the LeakyReLU


class CellAttention:
    """Answers ``sum_j softmax_j(LeakyReLU(p_i + t_j)) v_j`` over the members j of i's cell.

    Members with ``t_j > -p_i`` weigh ``exp(p_i) exp(t_j)``, and the others the same to the power
    SLOPE. With the members sorted by t, two running sums therefore answer every node exactly.

    Parameters
    ----------
    member_terms, occupied : shape (n_cells, size)
        t, and 1 where a slot holds a member. Empty slots repeat a member's t.
    values : shape (width, n_cells, size)
        v, zero in empty slots.
    """

    def __init__(self, member_terms: Tensor, values: Tensor, occupied: Tensor) -> None:
        n_cells, self.size = member_terms.shape
        terms, order = member_terms.sort(dim=1, descending=True)
        # Measured from the cell's largest term, no exponent is positive.
        self.tops = terms.detach()[:, 0]
        terms = terms - self.tops[:, None]
        summands = torch.cat([values, occupied[None]])
        summands = summands.gather(2, order.expand_as(summands))
        steep = functional.pad(summands * terms.exp(), (1, 0)).cumsum(2)
        flat = functional.pad(summands * (SLOPE * terms).exp(), (0, 1)).flip(2).cumsum(2).flip(2)
        self.sums = torch.stack([steep, flat]).flatten(2)
        # One search serves all cells once each has its own stretch of the number line.
        gaps = -terms.detach().double()
        self.starts = torch.arange(n_cells, device=terms.device) * (gaps.max() + 1)
        self.line = (gaps + self.starts[:, None]).flatten()

    def attend(self, node_terms: Tensor, cell: Tensor) -> Tensor:
        """The weighted sums, of shape (width, n_nodes), given each node's p and its cell."""
        peaks = node_terms + self.tops.index_select(0, cell)
        found = torch.searchsorted(
            self.line, self.starts.index_select(0, cell).add_(peaks.detach())
        )
        first = cell * self.size
        slot = found.clamp_(first, first + self.size).add_(cell)
        steep, flat = self.sums.gather(2, slot.expand(*self.sums.shape[:2], -1)).unbind()
        odds = (1 - SLOPE) * peaks
        sums = torch.addcmul(steep * odds.sigmoid(), flat, (-odds).sigmoid())
        weighted, total = sums.split([len(sums) - 1, 1])
        return weighted / total
