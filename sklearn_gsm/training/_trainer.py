"""Train any of this library's networks through skorch, and keep it as plain data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from skorch.callbacks import EarlyStopping
from skorch.history import History
from torch import nn

from sklearn_gsm.memory import Cells
from sklearn_gsm.nn import NetworkConfig, seeded
from sklearn_gsm.targets import Labels
from sklearn_gsm.training._batches import Step
from sklearn_gsm.training._callbacks import KeepBest, Stop, StopTraining
from sklearn_gsm.training._loss_buffer import LossBuffer, epochs_between_reads
from sklearn_gsm.training._net import BatchLoss, ClassifierNet, GraphNet, Loss, RegressorNet
from sklearn_gsm.training._processes import ProcessGroup
from sklearn_gsm.training._progress import AdvanceByEpoch, Progress
from sklearn_gsm.utils import saved


@saved("trained network", "tensors cells", unsaved="history gave_up")
@dataclass
class TrainedNetwork:
    """A network's ``state_dict`` as arrays, its memory's cells, and how its training went."""

    tensors: dict[str, np.ndarray]
    cells: Cells | None
    history: History = field(default_factory=History)
    gave_up: bool = False

    @classmethod
    def of(cls, network: nn.Module) -> Self:
        """The present state of the network."""
        state, memory = network.state_dict(), getattr(network, "memory", None)
        state.pop("memory._extra_state", None)
        tensors = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        return cls(tensors, None if memory is None else memory.cells)

    def load[Network: nn.Module](self, build: Callable[[], Network]) -> Network:
        """A network from ``build`` in this state, ready to predict."""
        with seeded(0):  # Its initial weights must not use up the random numbers of a fit.
            network: Any = build()
        state = {name: torch.tensor(array) for name, array in self.tensors.items()}
        network.load_state_dict(network.state_dict() | state)
        if self.cells is not None:
            network.memory.write(self.cells)
        return network.eval().requires_grad_(False)


@dataclass
class Trainer:
    """Trains the networks of one fit, with what they all share. ``callbacks`` are the user's."""

    device: torch.device
    rng: np.random.Generator
    progress: Progress
    processes: ProcessGroup
    callbacks: Sequence[Any] = ()

    def train(
        self,
        network: nn.Module,
        config: NetworkConfig,
        steps: Iterable[Step],
        validation: Step,
        objective: Labels | Loss,
        *,
        is_held_out: bool,
        rival_error: float | None = None,
        callbacks: Sequence[Any] = (),
    ) -> TrainedNetwork:
        """Train with Adam, and return the network as it was in its best epoch.

        Parameters
        ----------
        network : Module
            It is called on each step's inputs.
        config : NetworkConfig
            Gives the name, the learning rate, the weight decay, the epochs and the patience.
        steps : iterable of Step
            It is iterated once in each epoch.
        validation : Step
            It is scored after each epoch.
        objective : Labels or callable
            The labels of ``validation``, whose target gives the loss; or a loss function.
        is_held_out : bool
            False if the validation rows also train. All epochs then run, and the last is kept.
        rival_error : float or None
            Give up once the network has no hope of coming near this validation error.
        callbacks : sequence
            Further skorch callbacks for this network.
        """
        self.processes.broadcast_tensors(list(network.parameters()))
        labels = objective if isinstance(objective, Labels) else None
        keeper = KeepBest(labels, is_held_out, self.device, config.patience, rival_error)
        progress = [] if self.progress.bar is None else [AdvanceByEpoch(self.progress)]
        net = _net_for(objective)(
            network,
            optimizer=_adam,
            lr=config.learning_rate,
            optimizer__weight_decay=config.weight_decay,
            max_epochs=config.max_epochs,
            dataset=_as_given,
            iterator_train=_as_given,
            iterator_valid=_as_given,
            train_split=partial(_split, [validation]),
            callbacks=[*callbacks, ("keep_best", keeper), *progress, *self.callbacks, Stop(keeper)],
            device=self.device,
            processes_=self.processes,
            losses_=LossBuffer(epochs_between_reads(self.device, bool(self.callbacks))),
        )
        with self.progress.step(None, 0.9):
            _run(net.initialize(), steps)
        return replace(TrainedNetwork.of(network), history=net.history, gave_up=keeper.gave_up)


def _net_for(objective: Labels | Loss) -> Callable[..., GraphNet]:
    """The net's class, with the arguments that depend on the objective filled in."""
    if not isinstance(objective, Labels):
        return partial(GraphNet, criterion=BatchLoss(objective))
    target = objective.target
    return partial(
        ClassifierNet if target.estimator_type == "classifier" else RegressorNet,
        criterion=BatchLoss(target.loss),
        predict_nonlinearity=target.link,
        classes_=np.arange(target.n_outputs),
        target_=target,
    )


def _run(net: GraphNet, steps: Iterable[Step]) -> None:
    """As ``net.fit``, which would take a Ctrl-C for a callback's wish to stop."""
    net.notify("on_train_begin", X=steps, y=None)
    try:
        net.fit_loop(steps)
    except StopTraining:
        pass
    except KeyboardInterrupt:
        stoppers = (each for _, each in net.callbacks_ if isinstance(each, EarlyStopping))
        if not any(each.misses_ == each.patience for each in stoppers):
            raise
    net.notify("on_train_end", X=steps, y=None)


def _adam(groups: list[dict[str, Any]], **settings: Any) -> torch.optim.Adam:
    """Adam without decay on the biases, where it would undo the memory gate's head start."""
    parameters = [parameter for group in groups for parameter in group["params"]]
    groups = [
        {"params": [each for each in parameters if each.ndim > 1]},
        {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.Adam(groups, **settings, fused=True)


def _as_given(steps: Any, *arguments: Any, **options: Any) -> Any:
    """Stands for skorch's dataset and loaders, since the steps are batches already."""
    return steps


def _split(validation: list[Step], steps: Any, *arguments: Any) -> tuple[Any, list[Step]]:
    """Stands for skorch's ``train_split``."""
    return steps, validation
