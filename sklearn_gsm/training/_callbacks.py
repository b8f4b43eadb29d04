"""What happens between epochs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from skorch.history import History
from torch import Tensor

from sklearn_gsm.nn import GraphMemory
from sklearn_gsm.targets import Labels, SquaredErrorScorer
from sklearn_gsm.utils import time_left

_TREND_EPOCHS = 20  # over which the progress of a network that is behind its rival is measured
_LEAST_PROGRESS = 1e-4
_LEAST_EPOCHS = 10  # under any time limit


class StopTraining(Exception):
    """Ends training in good order."""


class KeepBest(Callback):
    """Decides when to stop, and at the end restores the best epoch's weights and cells.

    The error is the squared error on ``labels`` or, without them, the validation loss. The epoch
    that is kept is the last with ``error <= lowest error + 0.5 / number of labels``, since a
    handful of labels should not end training at a lucky start. The other parameters are those of
    ``Trainer.train``.
    """

    def __init__(
        self,
        labels: Labels | None,
        is_held_out: bool,
        device: torch.device,
        patience: int | None,
        rival_error: float | None,
    ) -> None:
        self.scorer = None if labels is None else SquaredErrorScorer(labels, device)
        self.key = "valid_loss" if labels is None else f"valid_{labels.target.error_name}"
        self.is_held_out, self.rival_error = is_held_out, rival_error
        tolerance = 0.0 if labels is None else 0.5 / labels.effective_size
        self.tolerance, self.patience = (tolerance, patience) if is_held_out else (np.inf, None)
        self.lowest = torch.full((), np.inf, dtype=torch.float32, device=device)
        self.lowest_by_epoch: list[float] = []
        self.tensors: list[Tensor] = []
        self.gave_up = self.is_done = False

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        """After the validation step, copy the weights if this epoch is to be kept."""
        if training:
            return
        error = step["loss"] if self.scorer is None else self.scorer.mean_error(step["y_pred"])
        self.lowest, row = self.lowest.minimum(error), net.history[-1]
        row["held_out"] = self.is_held_out
        if self.scorer is not None:  # The net records the loss itself.
            net.losses_.write(row, self.key, error)
        net.losses_.write(row, "kept", error <= self.lowest + self.tolerance)
        if not self.tensors:  # Not earlier: a lazy layer has no tensors until it has run.
            self.tensors = [*net.module_.parameters(), *net.module_.buffers()]
            self.memories = [m for m in net.module_.modules() if isinstance(m, GraphMemory)]
            self.copies = [torch.empty_like(tensor) for tensor in self.tensors]
        _copy(self.tensors, self.copies, row["kept"])

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        """Once errors have been read from the device, decide whether to go on."""
        for row in net.losses_.new_rows:
            self.lowest_by_epoch.append(min([row[self.key], *self.lowest_by_epoch[-1:]]))
            row[f"{self.key}_best"] = row[self.key] == self.lowest_by_epoch[-1]
            if row["kept"]:
                self.cells = [memory.cells for memory in self.memories]
        if net.losses_.new_rows and self.patience is not None:
            self.is_done = net.processes_.broadcast(self._should_stop(self.patience))

    def _should_stop(self, patience: int) -> bool:
        """Whether progress has stalled, or three times the recent progress would not do."""
        epoch, errors = len(self.lowest_by_epoch), self.lowest_by_epoch
        if epoch > patience and errors[-1 - patience] - errors[-1] < _LEAST_PROGRESS:
            return True
        # A network that needs much patience is also slow to start.
        is_due = epoch > max(_TREND_EPOCHS, patience // 3) and epoch % (_TREND_EPOCHS // 2) == 0
        if self.rival_error is not None and is_due:
            hoped_for = errors[-1] - 3 * (errors[-1 - _TREND_EPOCHS] - errors[-1])
            self.gave_up = hoped_for > 1.05 * self.rival_error + self.tolerance
        return self.gave_up

    def on_train_end(self, net: Any, **arguments: Any) -> None:
        """Restore the epoch that was kept."""
        _copy(self.copies, self.tensors, True)
        self.gave_up = net.processes_.broadcast(self.gave_up)
        for memory, cells in zip(self.memories, self.cells, strict=True):
            memory.write(cells)


@torch.no_grad()
def _copy(sources: list[Tensor], targets: list[Tensor], condition: bool | Tensor) -> None:
    """Copy if the condition holds. One that is still a tensor is applied on its device, unread."""
    for source, target in zip(sources, targets, strict=True):
        if isinstance(condition, Tensor):
            torch.where(condition, source, target, out=target)
        elif condition:
            target.copy_(source)


def kept_epoch(history: History) -> int:
    """The number of the epoch whose weights were restored."""
    return max(row["epoch"] for row in history if row["kept"])


class Stop(Callback):
    """Stops when ``KeepBest`` says so, or time is up. It comes last, so that all see the epoch."""

    def __init__(self, keeper: KeepBest) -> None:
        self.keeper = keeper

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        can_stop = net.losses_.new_rows and len(net.history) >= _LEAST_EPOCHS
        if self.keeper.is_done or (can_stop and time_left() < 0):
            raise StopTraining


class Periodically(Callback):
    """Calls ``action(module)`` without dropout or gradients, after ``start + n * every`` epochs."""

    def __init__(self, action: Callable[[Any], None], start: int, every: int) -> None:
        self.action, self.start, self.every = action, start, every

    def on_epoch_begin(self, net: Any, **arguments: Any) -> None:
        since = len(net.history) - 1 - self.start
        if since >= 0 and since % self.every == 0:
            with torch.no_grad():
                self.action(net.module_.eval())
