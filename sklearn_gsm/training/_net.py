"""The skorch net, changed only where a graph differs from a table of independent rows."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, EpochTimer
from torch import Tensor

from sklearn_gsm.training._batches import Batch
from sklearn_gsm.training._ledger import Ledger
from sklearn_gsm.training._team import Team

_DIVERGED = 1e6  # times the first loss


class StopTraining(Exception):
    """Ends training in good order. skorch uses KeyboardInterrupt, which would hide a Ctrl-C."""


class WeightedCrossEntropy(torch.nn.Module):
    """The targets weigh each class's log probability in each row."""

    def forward(self, scores: Tensor, targets: Tensor) -> Tensor:
        return -(scores.T.log_softmax(0) * targets.T).sum()


class GraphNet(NeuralNetClassifier):
    """Fits on a pair: the training batches and the validation batches.

    Losses reach the history every ``read_every`` epochs. ``just_read_`` has those epochs' rows.
    """

    def __init__(self, module: Any, team: Team, read_every: int, **parameters: Any) -> None:
        super().__init__(module, **parameters)
        self.team = team
        self.read_every = read_every

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [("epoch_timer", EpochTimer())]

    def initialize_criterion(self) -> "GraphNet":
        self.criterion_ = self.criterion
        return self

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
        scores = self.module_(x.inputs)
        if not self.module_.training:
            self.team.follow([scores := scores.contiguous()])
        return scores

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, X.targets)

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        step = super().train_step_single(batch, **fit_params)
        if self.team.size > 1:
            gradients = [p.grad for p in self.module_.parameters() if p.grad is not None]
            self.team.add_up([step["loss"], *gradients])
        return step

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Callable, **fit_params: Any
    ) -> None:
        """As skorch's, which would wait for the device after every batch."""
        losses = []
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=training)
            step = step_fn(batch)
            losses.append(step["loss"].detach())
            self.ledger_.write(self.history[-1]["batches"][-1], f"{prefix}_loss", losses[-1])
            self.history.record_batch(f"{prefix}_batch_size", len(batch[0]))
            self.notify("on_batch_end", batch=batch, training=training, **step)
        self.history.record(f"{prefix}_batch_count", len(losses))
        mean = losses[0] if len(losses) == 1 else torch.stack(losses).mean()
        self.ledger_.write(self.history[-1], f"{prefix}_loss", mean)

    def on_train_begin(self, net: Any, **arguments: Any) -> None:
        self.ledger_ = Ledger(at_once=self.read_every == 1)
        self.lowest_ = {"train_loss": math.inf, "valid_loss": math.inf}

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        epoch = len(self.history)
        self.just_read_ = []
        if epoch % self.read_every == 0 or epoch == self.max_epochs:
            self.ledger_.settle()
            first = (epoch - 1) // self.read_every * self.read_every
            self.just_read_ = [self.history[number] for number in range(first, epoch)]
        for row in self.just_read_:
            for name, lowest in self.lowest_.items():
                self._check_loss(row[name], row["epoch"])
                row[f"{name}_best"], self.lowest_[name] = row[name] < lowest, min(row[name], lowest)

    def _check_loss(self, loss: float, epoch: int) -> None:
        first = self.history[0]["batches"][0]["train_loss"]
        if not (math.isfinite(loss) and loss < _DIVERGED * max(1, first)):
            raise ValueError(
                f"Training diverged: the loss was {loss:g} in epoch {epoch}. Lower "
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
