"""Losses on their way from a device to the history."""

import math
from itertools import product
from typing import Any

import torch
from skorch.callbacks import Callback
from torch import Tensor

_GPU_READ_EVERY = 10  # This divides the epochs between two refreshes of the memory.
_DIVERGED = 1e6  # times the first loss


def epochs_between_reads(device: torch.device, is_watched: bool) -> int:
    """A read stalls a GPU, but users' callbacks need each epoch's numbers when it ends."""
    return _GPU_READ_EVERY if device.type == "cuda" and not is_watched else 1


class LossBuffer(Callback):
    """Leaves tensors in the history, and turns them into numbers every ``read_every`` epochs.

    After an epoch, ``new_rows`` has the history's rows that have just been read.
    """

    def __init__(self, read_every: int) -> None:
        self.read_every = read_every
        self.pending: list[tuple[dict[str, Any], str]] = []
        self.lowest = {"train_loss": math.inf, "valid_loss": math.inf}

    def write(self, row: dict[str, Any], name: str, value: Tensor) -> None:
        """Record a tensor of one element in a row of the history."""
        row[name] = value.item() if self.read_every == 1 else value
        if self.read_every > 1:
            self.pending.append((row, name))

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        """Read the losses if that is due, check them, and mark the lowest so far as skorch does."""
        epoch, self.new_rows = len(net.history), []
        if epoch % self.read_every and epoch < net.max_epochs:
            return
        while self.pending:
            row, name = self.pending.pop()
            row[name] = row[name].item()
        first = (epoch - 1) // self.read_every * self.read_every
        self.new_rows = [net.history[number] for number in range(first, epoch)]
        limit = _DIVERGED * max(1, net.history[0]["batches"][0]["train_loss"])
        for row, name in product(self.new_rows, self.lowest):
            if not row[name] < limit:
                raise ValueError(
                    f"Training diverged: the loss was {row[name]:g} in epoch {row['epoch']}. Lower "
                    "learning_rate, scale the features as preprocessing='auto' does, or bring edge "
                    "weights near 1."
                )
            row[f"{name}_best"] = row[name] < self.lowest[name]
            self.lowest[name] = min(row[name], self.lowest[name])
