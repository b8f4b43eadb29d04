"""The processes of one fit: a single one, or all ranks of ``torch.distributed``."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from sklearn_gsm.graph._cache import digest

# For a machine that vanishes without closing its connections. A process that ends is seen at once.
_TIMEOUT = timedelta(minutes=10)

Value = TypeVar("Value")


@dataclass
class Team:
    """Ranks add up their gradients, and follow rank 0 wherever rounding could set them apart."""

    group: Any = None
    rank: int = 0
    size: int = 1

    def agree(self, value: Value) -> Value:
        """Rank 0's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, src=0, group=self.group)
        return values[0]

    @torch.no_grad()
    def follow(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite the tensors with rank 0's."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor.detach(), src=0, group=self.group)

    @torch.no_grad()
    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite each tensor with its sum over the ranks."""
        if self.size > 1:
            total = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(total, group=self.group)
            sums = total.split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, sums, strict=True):
                tensor.copy_(part.view_as(tensor))

    def check_same(self, *values: Any) -> None:
        seen = [None] * self.size
        if self.size > 1:
            distributed.all_gather_object(seen, digest(values), group=self.group)
        if odd := [rank for rank, theirs in enumerate(seen) if theirs != seen[0]]:
            raise ValueError(
                f"Rank(s) {odd} were given other data or parameters than rank 0. Pass the whole "
                "graph and all labels on every rank; fit divides the work itself."
            )


@contextmanager
def join_team(is_distributed: bool) -> Iterator[Team]:
    """A group of its own, closed also on an error, so that the other ranks stop waiting."""
    if not is_distributed:
        yield Team()
        return
    if not (distributed.is_available() and distributed.is_initialized()):
        raise ValueError(
            "distributed=True needs a process group. Start the script with torchrun and call "
            "torch.distributed.init_process_group() before fit, or set distributed=False."
        )
    team = Team(
        distributed.new_group(timeout=_TIMEOUT),
        distributed.get_rank(),
        distributed.get_world_size(),
    )
    try:
        yield team
    finally:
        distributed.destroy_process_group(team.group)
        # The connections close with the last reference, which a traceback would keep alive.
        team.group = None
