"""What happens between epochs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor
from tqdm.auto import tqdm

from sklearn_gsm.nn import GraphMemory
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._net import StopTraining
from sklearn_gsm.training._scoring import Judge

_RACE_EVERY = 20


class KeepBest(Callback):
    """Stop when the validation score stalls, and restore the best weights with their cells.

    An epoch within half a label's worth of the best is a tie, which the later epoch wins: a
    handful of labels should not end training at a lucky start. Given a ``rival`` score, it also
    gives up on a network that is behind it and not catching up. Unless the score ``decides``, it
    is only recorded. It is the Brier score on ``labels`` or, without them, the loss.
    """

    def __init__(
        self,
        labels: Labels | None,
        decides: bool,
        like: Tensor,
        patience: int | None,
        rival: float | None = None,
    ) -> None:
        self.judge = None if labels is None else Judge(labels, like)
        self.key = "valid_loss" if labels is None else "valid_brier"
        self.decides = decides
        half_a_label = 0.0 if labels is None else 0.5 / labels.effective_size
        self.tolerance = half_a_label if decides else np.inf
        self.patience = patience if decides else None
        self.rival = rival
        self.best = like.new_full((), np.inf)
        self.bests: list[float] = []
        self.gave_up = False

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        if training:
            return
        loss = step["loss"] if self.judge is None else self.judge.loss(step["y_pred"])
        self.best, row = self.best.minimum(loss), net.history[-1]
        row["held_out"] = self.decides
        if self.judge is not None:  # The net records the loss itself.
            net.ledger_.write(row, self.key, loss)
        net.ledger_.write(row, "kept", loss <= self.best + self.tolerance)
        if row["epoch"] == 1:  # Not earlier: a lazy layer has no tensors until it has run.
            self.tensors = [*net.module_.parameters(), *net.module_.buffers()]
            self.memories = [m for m in net.module_.modules() if isinstance(m, GraphMemory)]
            self.copies = [torch.empty_like(tensor) for tensor in self.tensors]
        _copy(self.tensors, self.copies, row["kept"])

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        for row in net.just_read_:
            self.bests.append(min([row[self.key], *self.bests[-1:]]))
            row[f"{self.key}_best"] = row[self.key] == self.bests[-1]
            if row["kept"]:
                self.cells = [memory.cells for memory in self.memories]
        if net.just_read_ and self.patience is not None and net.team.agree(self._is_done()):
            raise StopTraining

    def _is_done(self) -> bool:
        assert self.patience is not None
        epoch, best = len(self.bests), self.bests[-1]
        if epoch > self.patience and self.bests[-1 - self.patience] - best < 1e-4:
            return True
        # A network that needs much patience is also slow to start.
        is_due = epoch > max(_RACE_EVERY, self.patience // 3) and epoch % (_RACE_EVERY // 2) == 0
        if self.rival is not None and is_due:
            hoped_for = best - 3 * (self.bests[-1 - _RACE_EVERY] - best)
            self.gave_up = hoped_for > 1.05 * self.rival + self.tolerance
        return self.gave_up

    def on_train_end(self, net: Any, **arguments: Any) -> None:
        _copy(self.copies, self.tensors, True)
        self.gave_up = net.team.agree(self.gave_up)
        for memory, cells in zip(self.memories, self.cells, strict=True):
            memory.write(cells)


@torch.no_grad()
def _copy(sources: list[Tensor], targets: list[Tensor], condition: bool | Tensor) -> None:
    """A condition that is still a tensor is applied on its device, unread."""
    for source, target in zip(sources, targets, strict=True):
        if isinstance(condition, Tensor):
            torch.where(condition, source, target, out=target)
        elif condition:
            target.copy_(source)


class Periodically(Callback):
    """Call ``action(module)`` without dropout or gradients once ``start``, then ``every``, more
    epochs are done."""

    def __init__(self, action: Callable[[Any], None], start: int, every: int) -> None:
        self.action = action
        self.start = start
        self.every = every

    def on_epoch_begin(self, net: Any, **arguments: Any) -> None:
        since = len(net.history) - 1 - self.start
        if since >= 0 and since % self.every == 0:
            with torch.no_grad():
                self.action(net.module_.eval())


class Progress(Callback):
    """One bar for a network's epochs."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        for row in net.just_read_[-1:]:
            losses = {key: round(row[key], 3) for key in ("train_loss", "valid_loss")}
            self.bar.set_postfix(losses, refresh=False)
        self.bar.update()
