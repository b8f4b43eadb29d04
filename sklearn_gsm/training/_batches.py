"""The steps of an epoch: all labels at once, or batches of them on sampled neighbourhoods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe
from sklearn_gsm.training._team import Team

_MAX_LABELS_AT_ONCE = 50_000
# Where batches are not asked for but needed, short epochs keep stopping and the race quick.
_AUTOMATIC_SIZE, _AUTOMATIC_STEPS = 512, 4


@dataclass
class Batch:
    """What the network reads, and what the loss compares its output with."""

    inputs: Any
    targets: Tensor

    def __len__(self) -> int:
        return len(self.targets)


Step = tuple[Batch, Tensor]  # skorch's callbacks expect the classes beside the input


def labelled_step(inputs: Any, labels: Labels, weights: np.ndarray, like: Tensor) -> Step:
    targets = to_tensor(labels.one_hot * weights[:, None], like)
    classes = torch.as_tensor(labels.classes, dtype=torch.int64, device=like.device)
    return Batch(inputs, targets), classes


@dataclass
class Batcher:
    """Each rank takes a share of every step's labels, so all ranks make the same steps."""

    graph: PreparedGraph
    recipe: Recipe
    team: Team
    rng: np.random.Generator

    def training(self, labels: Labels, batch_size: int | None) -> Iterable[Step]:
        if batch_size is not None:
            n_steps = -(-len(labels) // batch_size)
            return Epochs(self._endless(labels, n_steps), n_steps)
        if len(labels) > _MAX_LABELS_AT_ONCE or self.graph.is_heavy(self.recipe, labels.rows):
            n_steps = -(-len(labels) // (_AUTOMATIC_SIZE * self.team.size))
            return Epochs(self._endless(labels, n_steps), min(n_steps, _AUTOMATIC_STEPS))
        return [self._own_step(labels, labels.shares, None)]

    def validation(self, labels: Labels) -> list[Step]:
        """Exact where that is affordable, and otherwise one sample for all epochs."""
        (rng,) = self.rng.spawn(1)
        is_heavy = self.graph.is_heavy(self.recipe, labels.rows)
        return [self._step(labels, labels.shares, rng if is_heavy else None)]

    def _endless(self, labels: Labels, n_steps: int) -> Iterator[Step]:
        order, *by_rank = self.rng.spawn(1)[0].spawn(1 + self.team.size)
        # A batch of heavy labels must count for more than one of light labels.
        weights = labels.shares * n_steps
        while True:
            for part in np.array_split(order.permutation(len(labels)), n_steps):
                yield self._own_step(labels[part], weights[part], by_rank[self.team.rank])

    def _own_step(
        self, labels: Labels, weights: np.ndarray, rng: np.random.Generator | None
    ) -> Step:
        if self.team.rank >= len(labels):  # It still has to take part, with a gradient of zero.
            return self._step(labels[:1], np.zeros(1), rng)
        own = slice(self.team.rank, None, self.team.size)
        return self._step(labels[own], weights[own], rng)

    def _step(self, labels: Labels, weights: np.ndarray, rng: np.random.Generator | None) -> Step:
        inputs = self.graph.network_input(self.recipe, labels.rows, rng)
        return labelled_step(inputs, labels, weights, self.graph.like)


@dataclass
class Epochs:
    """Each pass takes the next ``n_steps``; a step's field is cut out when it is due."""

    steps: Iterator[Step]
    n_steps: int

    def __len__(self) -> int:
        return self.n_steps

    def __iter__(self) -> Iterator[Step]:
        return islice(self.steps, self.n_steps)
