"""Numbers on their way from a device to the history."""

from typing import Any

from torch import Tensor

_GPU_READ_EVERY = 10  # divides the epochs between two refreshes of the memory


def epochs_between_reads(like: Tensor, is_watched: bool) -> int:
    """A read stalls a GPU, but users' callbacks need each epoch's numbers when it ends."""
    return _GPU_READ_EVERY if like.is_cuda and not is_watched else 1


class Ledger:
    """Leaves tensors in the history's rows until ``settle`` turns them into plain numbers."""

    def __init__(self, at_once: bool) -> None:
        self.at_once = at_once
        self.open: list[tuple[dict[str, Any], str]] = []

    def write(self, row: dict[str, Any], name: str, value: Tensor) -> None:
        row[name] = value.item() if self.at_once else value
        if not self.at_once:
            self.open.append((row, name))

    def settle(self) -> None:
        for row, name in self.open:
            row[name] = row[name].item()
        self.open.clear()
