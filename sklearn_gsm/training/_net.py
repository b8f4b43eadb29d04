"""The skorch net, changed only where a graph differs from a table of independent rows."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, EpochTimer, PassthroughScoring
from torch import Tensor

from sklearn_gsm.nn._hops import NetworkInput
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._labels import Labels
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._recipes import Recipe

_DIVERGED = 1e6  # times the first loss


class StopTraining(Exception):
    """Ends training in good order. skorch uses KeyboardInterrupt, which would hide a Ctrl-C."""


@dataclass
class Batch:
    """A receptive field, and the weight of each class's log probability in each row's loss."""

    inputs: NetworkInput
    targets: Tensor

    def __len__(self) -> int:
        return self.inputs.n_rows


def make_batch(graph: PreparedGraph, recipe: Recipe, labels: Labels) -> tuple[Batch, Tensor]:
    targets = to_tensor(labels.one_hot * labels.shares[:, None], graph.like)
    classes = torch.as_tensor(labels.classes, dtype=torch.int64, device=graph.like.device)
    return Batch(graph.network_input(recipe, labels.rows), targets), classes


@dataclass
class MiniBatches:
    """The labels in a new order each epoch. Each batch's field is cut out when it is due."""

    graph: PreparedGraph
    recipe: Recipe
    labels: Labels
    size: int
    rng: np.random.Generator

    def __len__(self) -> int:
        return -(-len(self.labels) // self.size)

    def __iter__(self) -> Iterator[tuple[Batch, Tensor]]:
        for part in np.array_split(self.rng.permutation(len(self.labels)), len(self)):
            batch, classes = make_batch(self.graph, self.recipe, self.labels[part])
            # A batch of heavy labels must count for more than one of light labels.
            batch.targets *= self.labels.shares[part].sum() * len(self)
            yield batch, classes


class GraphNet(NeuralNetClassifier):
    """Fits on a pair: the training batches and the validation batches."""

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring("train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring("valid_loss")),
        ]

    def initialize_optimizer(self, triggered_directly: Any = None) -> "GraphNet":
        parameters = list(self.module_.parameters())
        # Decay on the biases would undo the gate's head start.
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in parameters if parameter.ndim > 1]},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer_ = torch.optim.Adam(
            groups, lr=self.lr, weight_decay=self.optimizer__weight_decay, fused=True
        )
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked it."""

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        return X

    def get_iterator(self, dataset: Iterable[Any], training: bool = False) -> Iterable[Any]:
        return dataset

    def infer(self, x: Batch, **fit_params: Any) -> Tensor:
        return self.module_(x.inputs)

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        return -(y_pred.T.log_softmax(0) * X.targets.T).sum()

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        loss = step["loss"].item()
        if len(self.history) == 1 and training:
            self.limit_ = _DIVERGED * max(1, loss)
        if not (math.isfinite(loss) and loss < self.limit_):
            raise ValueError(
                f"Training diverged: the loss was {loss:g} in epoch {len(self.history)}. Lower "
                "learning_rate, scale the features as preprocessing='auto' does, or bring edge "
                "weights near 1."
            )

    def notify(self, method_name: str, **arguments: Any) -> None:
        getattr(self, method_name)(self, **arguments)
        stop = False
        for _, callback in self.callbacks_:
            try:
                getattr(callback, method_name)(self, **arguments)
            except StopTraining:
                stop = True
            except KeyboardInterrupt:
                if not (
                    isinstance(callback, EarlyStopping) and callback.misses_ == callback.patience
                ):
                    raise
                stop = True
        if stop:
            raise StopTraining

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any
    ) -> "GraphNet":
        """As skorch's, but Ctrl-C is raised."""
        self.notify("on_train_begin", X=X, y=y)
        with suppress(StopTraining):
            self.fit_loop(X, y)
        self.notify("on_train_end", X=X, y=y)
        return self
