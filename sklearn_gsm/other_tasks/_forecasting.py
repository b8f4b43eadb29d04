"""Forecast a series on each node: convolution over the graph, then over time."""

from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import ridge_regression
from skorch.history import History
from torch import Tensor, nn

from sklearn_gsm.nn import Dense, NetworkConfig
from sklearn_gsm.ops import CPU, to_tensor
from sklearn_gsm.other_tasks._series import SeriesScaling, Windows
from sklearn_gsm.training import Batch, Epochs, Step, TrainedNetwork, Trainer, kept_epoch
from sklearn_gsm.utils import map_rows, saved, thresholds

_LAGS, _PENALTIES = (4, 8, 16, 32, 64), (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_RECENT, _KERNEL = 8, 3  # steps that the convolution over time reads, and its span
_BATCH_SIZE, _MAX_STEPS = 512, 10
_SAMPLE_ENTRIES = 2**23
_HELD_OUT_SHARE = 0.2


class _Network(nn.Module):
    """A linear filter over the whole window, plus a convolutional correction from its end."""

    def __init__(self, n_channels: int, n_lags: int, width: int, horizon: int) -> None:
        super().__init__()
        self.linear = nn.Buffer(torch.zeros(n_channels * n_lags, horizon))
        self.recent = min(n_lags, _RECENT)
        self.kernel = min(n_lags, _KERNEL)
        self.convolution = Dense(n_channels * self.kernel, width)
        self.head = Dense(width * (self.recent - self.kernel + 1), horizon)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, windows: Tensor) -> Tensor:
        # As a product over unfolded spans, this small convolution is faster than Conv1d.
        spans = windows[:, :, -self.recent :].unfold(2, self.kernel, 1).transpose(1, 2).flatten(2)
        correction = self.head(self.convolution(spans).relu().flatten(1))
        return torch.addmm(correction, windows.flatten(1), self.linear)


@dataclass
class _Filter:
    """Ridge regression from windows to targets. Older values are held closer to zero."""

    windows: Windows
    n_lags: int
    penalty: float
    weights: np.ndarray

    @classmethod
    def fit_all(
        cls, windows: Windows, n_lags: int, end: int, rng: np.random.Generator
    ) -> list[Self]:
        """One for each penalty, on the times before ``end``."""
        n_channels = windows.scaling.n_channels
        size = max(_SAMPLE_ENTRIES // (n_channels * max(n_lags, _LAGS[-1])), 1000)
        numbers = windows.draw(_first(n_lags, end), end, size, rng)
        freedom = np.tile(np.arange(n_lags, 0, -1) ** -0.5, n_channels)
        inputs = windows.inputs(numbers, n_lags).reshape(len(numbers), -1) * freedom
        weights = np.zeros((len(_PENALTIES), inputs.shape[1], windows.horizon))
        for step, target in enumerate(windows.targets(numbers, end).T):
            if (known := ~np.isnan(target)).any():
                wanted = np.tile(target[known, None], len(_PENALTIES))
                alphas = np.multiply(_PENALTIES, known.sum())
                weights[:, :, step] = ridge_regression(inputs[known], wanted, alphas) * freedom
        return [cls(windows, n_lags, *pair) for pair in zip(_PENALTIES, weights, strict=True)]

    def outputs(self, numbers: np.ndarray) -> np.ndarray:
        return self.windows.inputs(numbers, self.n_lags).reshape(len(numbers), -1) @ self.weights


def _squared_error(predicted: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The weights are zero where the truth is missing."""
    return ((predicted - truth).square() * weights).sum()


@saved("forecast model", "scaling n_lags hidden_size horizon network")
@dataclass
class Forecaster:
    """A ridge filter and a network that corrects it, on windows of the scaled series."""

    scaling: SeriesScaling
    n_lags: int
    hidden_size: int
    horizon: int
    network: TrainedNetwork

    @classmethod
    def fit(
        cls,
        series: np.ndarray,
        adjacency: sparse.csr_array,
        n_lags: int | None,
        horizon: int,
        config: NetworkConfig,
        trainer: Trainer,
    ) -> tuple[Self, History]:
        """The last fifth of the time makes every choice, and gives the history. Then all trains."""
        n_times, rng = len(series), trainer.rng
        lags = [n_lags] if n_lags else [n for n in _LAGS if n <= max(n_times // 4, _LAGS[0])]
        split = n_times - max(round(_HELD_OUT_SHARE * n_times), 1)

        def windows(in_steps: bool, end: int) -> Windows:
            return Windows(
                series, SeriesScaling.fit(series[:end], adjacency, in_steps), max(lags), horizon
            )

        steps, levels = windows(True, split), windows(False, split)
        held_out = levels.draw(split, n_times, thresholds.MAX_HELD_OUT, rng)
        truth, nodes = levels.truth(held_out, n_times), held_out[:, None] % levels.n_nodes
        units = levels.scaling.is_live[nodes] / levels.scaling.scale[nodes]

        def error(tried: _Filter) -> float:
            return np.nansum(
                ((tried.windows.unscaled(held_out, tried.outputs(held_out)) - truth) * units) ** 2
            )

        # Every window draws the same numbers, so that naming the chosen one gives the same model.
        seed = rng.integers(2**31)
        filters = (
            _Filter.fit_all(each, n, split, np.random.default_rng(seed))
            for each in (steps, levels)
            for n in lags
        )
        best = min(chain.from_iterable(filters), key=error)
        model = cls(
            best.windows.scaling, best.n_lags, config.hidden_size, horizon, TrainedNetwork({}, None)
        )
        history = model._train(best, split, held_out, config, trainer).history
        misses = np.nan_to_num(best.outputs(held_out) - best.windows.targets(held_out, n_times))
        is_needed = min(history[:, "valid_loss"]) < np.square(misses).mean()

        whole = windows(model.scaling.in_steps, n_times)
        final = _Filter.fit_all(whole, model.n_lags, n_times, rng)[_PENALTIES.index(best.penalty)]
        model.scaling, model.network = whole.scaling, TrainedNetwork.of(model._build(CPU, final))
        if is_needed:
            config = replace(config, max_epochs=kept_epoch(history))
            model.network = model._train(final, n_times, held_out, config, trainer)
        return model, history

    def _train(
        self,
        start: _Filter,
        end: int,
        held_out: np.ndarray,
        config: NetworkConfig,
        trainer: Trainer,
    ) -> TrainedNetwork:
        """Learn, on the times before ``end``, what the filter misses."""
        windows, first = start.windows, _first(self.n_lags, end)

        def step(numbers: np.ndarray, until: int) -> Step:
            truth = windows.targets(numbers, until)
            parts = (
                windows.inputs(numbers, self.n_lags),
                np.nan_to_num(truth),
                ~np.isnan(truth) / truth.size,
            )
            batch = Batch(*(to_tensor(part, trainer.device) for part in parts))
            return batch, batch.truth

        steps = (step(windows.draw(first, end, _BATCH_SIZE, trainer.rng), end) for _ in count())
        epochs = Epochs(steps, min(-(-end * windows.n_nodes // _BATCH_SIZE), _MAX_STEPS))
        network, validation = self._build(trainer.device, start), step(held_out, windows.n_times)
        is_held_out = end < windows.n_times
        return trainer.train(
            network, config, epochs, validation, _squared_error, is_held_out=is_held_out
        )

    def predict(self, history: np.ndarray, device: torch.device) -> np.ndarray:
        recent = history[-self.n_lags - 1 :]
        # Only gaps at the window's start need the time before it.
        series = history if np.isnan(recent[0]).any() else recent
        windows = Windows(series, self.scaling, self.n_lags, self.horizon)
        return self._forecast(windows, windows.between(len(series), len(series) + 1), device).T

    def errors(self, series: np.ndarray, device: torch.device) -> np.ndarray:
        """Of the forecasts from each time of the second half on; NaN where the truth is unknown."""
        windows = Windows(series, self.scaling, self.n_lags, self.horizon)
        numbers = windows.between(len(series) // 2, len(series))
        return self._forecast(windows, numbers, device) - windows.truth(numbers, len(series))

    def _forecast(self, windows: Windows, numbers: np.ndarray, device: torch.device) -> np.ndarray:
        network = self.network.load(lambda: self._build(device))

        def outputs(some: np.ndarray) -> np.ndarray:
            return network(to_tensor(windows.inputs(some, self.n_lags), device)).cpu().numpy()

        return windows.unscaled(numbers, map_rows(outputs, numbers, 4 * self.n_lags))

    def _build(self, device: torch.device, start: _Filter | None = None) -> _Network:
        network = _Network(self.scaling.n_channels, self.n_lags, self.hidden_size, self.horizon)
        if start is not None:
            network.linear.copy_(torch.from_numpy(start.weights))
        return network.to(device, torch.float32)


def _first(n_lags: int, end: int) -> int:
    """The first time with a whole window before it, unless that leaves too few."""
    return min(n_lags, end // 2)
