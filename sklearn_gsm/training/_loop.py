"""Run any of this library's networks through skorch."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.history import History
from torch import Tensor, nn
from tqdm.auto import tqdm

from sklearn_gsm.training._batches import Step
from sklearn_gsm.training._callbacks import Progress
from sklearn_gsm.training._ledger import epochs_between_reads
from sklearn_gsm.training._net import GraphNet, WeightedCrossEntropy
from sklearn_gsm.training._recipes import Schedule
from sklearn_gsm.training._team import Team


@dataclass
class Loop:
    """What holds for all the networks of a fit."""

    like: Tensor
    verbose: bool
    team: Team = field(default_factory=Team)
    user_callbacks: Sequence[Any] = ()

    def run(
        self,
        network: nn.Module,
        schedule: Schedule,
        batches: Iterable[Step],
        validation: list[Step],
        callbacks: list[Any],
        n_classes: int = 2,
        criterion: nn.Module | None = None,
    ) -> History:
        """Train the network in place, and leave it ready to predict."""
        # Even a disabled bar would start a thread and make a process-wide lock.
        bar = tqdm(desc=schedule.name, total=schedule.max_epochs) if self.verbose else None
        progress = [] if bar is None else [Progress(bar)]
        net = GraphNet(
            network,
            self.team,
            epochs_between_reads(self.like, is_watched=bool(self.user_callbacks)),
            criterion=criterion or WeightedCrossEntropy(),
            predict_nonlinearity=None if criterion else partial(torch.softmax, dim=1),
            classes=np.arange(n_classes),
            lr=schedule.learning_rate,
            optimizer__weight_decay=schedule.weight_decay,
            max_epochs=schedule.max_epochs,
            callbacks=[*callbacks, *progress, *self.user_callbacks],
            device=self.like.device,
        )
        with nullcontext() if bar is None else bar:
            net.fit((batches, validation), None)
        network.eval()
        return net.history


def kept_epoch(history: History) -> int:
    return max(row["epoch"] for row in history if row["kept"])
