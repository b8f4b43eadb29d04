"""The processes of one fit: a single one, or all ranks of ``torch.distributed``."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from sklearn_gsm.utils import digest

# For a machine that vanishes without closing its connections. A process that ends is seen at once.
_TIMEOUT = timedelta(minutes=10)


@dataclass
class ProcessGroup:
    """Ranks add up their gradients, and follow rank 0 wherever rounding could set them apart."""

    group: Any = None
    rank: int = 0
    size: int = 1

    def broadcast[Value](self, value: Value) -> Value:
        """Rank 0's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, src=0, group=self.group)
        return values[0]

    @torch.no_grad()
    def broadcast_tensors(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite the tensors with rank 0's."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor.detach(), src=0, group=self.group)

    @torch.no_grad()
    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite each tensor with its sum over the ranks."""
        if self.size > 1:
            total = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(total, group=self.group)
            sums = total.split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, sums, strict=True):
                tensor.copy_(part.view_as(tensor))

    def check_same(self, *values: Any) -> None:
        """Refuse values that differ between the ranks."""
        seen: list[Any] = [None] * self.size
        if self.size > 1:
            distributed.all_gather_object(seen, digest(values), group=self.group)
        if odd := [rank for rank, theirs in enumerate(seen) if theirs != seen[0]]:
            raise ValueError(
                f"Rank(s) {odd} were given other data or parameters than rank 0. Pass the whole "
                "graph and all labels on every rank; fit divides the work itself."
            )


@contextmanager
def join_processes(is_distributed: bool) -> Iterator[ProcessGroup]:
    """A group of its own, closed also on an error, so that the other ranks stop waiting."""
    if not is_distributed:
        yield ProcessGroup()
        return
    if not (distributed.is_available() and distributed.is_initialized()):
        raise ValueError(
            "distributed=True needs a process group. Start the script with torchrun and call "
            "torch.distributed.init_process_group() before fit, or set distributed=False."
        )
    processes = ProcessGroup(
        distributed.new_group(timeout=_TIMEOUT),
        distributed.get_rank(),
        distributed.get_world_size(),
    )
    try:
        yield processes
    finally:
        distributed.destroy_process_group(processes.group)
        # The connections close with the last reference, which a traceback would keep alive.
        processes.group = None
