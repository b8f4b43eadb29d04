"""The steps of an epoch: all labels at once, or batches of them on sampled neighbourhoods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.nn import ReceptiveFields
from sklearn_gsm.ops import to_tensor
from sklearn_gsm.targets import Labels
from sklearn_gsm.training._processes import ProcessGroup
from sklearn_gsm.utils import thresholds

# Where batches are not asked for but needed, short epochs keep stopping and the race quick.
_AUTOMATIC_SIZE, _AUTOMATIC_STEPS = 512, 4


@dataclass
class Batch:
    """What the network reads, what its output should be, and the weight of each row's loss."""

    inputs: Any
    truth: Tensor
    weights: Tensor

    def __len__(self) -> int:
        return len(self.truth)


Step = tuple[Batch, Tensor]  # skorch's callbacks expect y beside the input.


def labelled_step(inputs: Any, labels: Labels, weights: np.ndarray, device: torch.device) -> Step:
    """The step that trains on these labels, or scores them."""
    batch = Batch(inputs, to_tensor(labels.matrix, device), to_tensor(weights[:, None], device))
    return batch, torch.tensor(labels.codes, device=device)


@dataclass
class NodeLoader:
    """Makes the steps for labelled nodes. Each process takes a share of every step's labels."""

    fields: ReceptiveFields
    processes: ProcessGroup
    rng: np.random.Generator

    def training(self, labels: Labels, batch_size: int | None) -> Iterable[Step]:
        """The steps of one epoch, each time that it is iterated."""
        if batch_size is not None:
            n_steps = -(-len(labels) // batch_size)
            return Epochs(self._endless(labels, n_steps), n_steps)
        if len(labels) > thresholds.MAX_LABELS_AT_ONCE or self.fields.is_too_large(labels.rows):
            n_steps = -(-len(labels) // (_AUTOMATIC_SIZE * self.processes.size))
            return Epochs(self._endless(labels, n_steps), min(n_steps, _AUTOMATIC_STEPS))
        return [self._own_step(labels, labels.shares, None)]

    def validation(self, labels: Labels) -> Step:
        """One step that is exact where that is affordable, and otherwise sampled once."""
        (rng,) = self.rng.spawn(1)
        is_sampled = self.fields.is_too_large(labels.rows)
        return self._step(labels, labels.shares, rng if is_sampled else None)

    def _endless(self, labels: Labels, n_steps: int) -> Iterator[Step]:
        """Shuffled passes over the labels, each in ``n_steps`` batches."""
        order, *by_rank = self.rng.spawn(1)[0].spawn(1 + self.processes.size)
        # A batch of heavy labels must count for more than one of light labels.
        weights = labels.shares * n_steps
        while True:
            for part in np.array_split(order.permutation(len(labels)), n_steps):
                yield self._own_step(labels[part], weights[part], by_rank[self.processes.rank])

    def _own_step(
        self, labels: Labels, weights: np.ndarray, rng: np.random.Generator | None
    ) -> Step:
        """This process's share of a step."""
        if self.processes.rank >= len(labels):  # It still has to take part, with no gradient.
            return self._step(labels[:1], np.zeros(1), rng)
        own = slice(self.processes.rank, None, self.processes.size)
        return self._step(labels[own], weights[own], rng)

    def _step(self, labels: Labels, weights: np.ndarray, rng: np.random.Generator | None) -> Step:
        inputs = self.fields.cut(labels.rows, rng)
        return labelled_step(inputs, labels, weights, self.fields.graph.device)


@dataclass
class Epochs:
    """Each pass takes the next ``n_steps``, so a step is made only when it is due."""

    steps: Iterator[Step]
    n_steps: int

    def __len__(self) -> int:
        return self.n_steps

    def __iter__(self) -> Iterator[Step]:
        return islice(self.steps, self.n_steps)
