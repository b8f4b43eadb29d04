"""The skorch net, changed only where a graph differs from a table of independent rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch import NeuralNet
from skorch.callbacks import EpochTimer
from torch import Tensor, nn

from sklearn_gsm.targets import Target
from sklearn_gsm.training._batches import Batch
from sklearn_gsm.training._loss_buffer import LossBuffer
from sklearn_gsm.training._processes import ProcessGroup

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # (scores, truth, weights) -> loss


class BatchLoss(nn.Module):
    """A loss function as the module that skorch expects."""

    def __init__(self, function: Loss) -> None:
        super().__init__()
        self.function = function

    def forward(self, scores: Tensor, batch: Batch) -> Tensor:
        """The loss of the scores against the batch's truth and weights."""
        return self.function(scores, batch.truth, batch.weights)


class GraphNet(NeuralNet):
    """Trains on ready-made steps, in step with the other processes, without waiting for a GPU."""

    processes_: ProcessGroup
    losses_: LossBuffer

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        """skorch's others would print, or read every loss at once."""
        return [("epoch_timer", EpochTimer()), ("losses", self.losses_)]

    def infer(self, x: Batch, **fit_params: Any) -> Tensor:
        """All processes validate with rank 0's scores, so that they stop in the same epoch."""
        scores = self.module_(x.inputs)
        if not self.module_.training:
            self.processes_.broadcast_tensors([scores := scores.contiguous()])
        return scores

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        """The truth and its weights travel in X, since y must suit scikit-learn's metrics."""
        return self.criterion_(y_pred, X)

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        """As skorch's, with the loss and the gradients summed over the processes."""
        step = super().train_step_single(batch, **fit_params)
        if self.processes_.size > 1:
            gradients = [p.grad for p in self.module_.parameters() if p.grad is not None]
            self.processes_.all_reduce([step["loss"], *gradients])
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
            self.losses_.write(self.history[-1]["batches"][-1], f"{prefix}_loss", losses[-1])
            self.history.record_batch(f"{prefix}_batch_size", len(batch[0]))
            self.notify("on_batch_end", batch=batch, training=training, **step)
        self.history.record(f"{prefix}_batch_count", len(losses))
        mean = losses[0] if len(losses) == 1 else torch.stack(losses).mean()
        self.losses_.write(self.history[-1], f"{prefix}_loss", mean)


class _TargetNet(GraphNet):
    """Gives skorch's scoring callbacks what scikit-learn's scorers expect of an estimator."""

    target_: Target

    def predict(self, X: Any) -> np.ndarray:
        """The predicted codes."""
        return self.target_.decide(self.predict_proba(X))


class ClassifierNet(ClassifierMixin, _TargetNet):
    """The net for a classifier's target."""


class RegressorNet(RegressorMixin, _TargetNet):
    """The net for a regressor's target."""
