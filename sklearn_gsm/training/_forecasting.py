"""Forecast a series on each node: convolution over the graph, then over time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import ridge_regression
from skorch.history import History
from torch import Tensor, nn

from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.nn._layers import Dense
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.preprocessing._series import SeriesScaling, Windows
from sklearn_gsm.training._batches import Batch, Epochs, Step
from sklearn_gsm.training._callbacks import KeepBest
from sklearn_gsm.training._loop import Loop, kept_epoch
from sklearn_gsm.training._model import Weights
from sklearn_gsm.training._recipes import Schedule

_LAGS, _PENALTIES = (4, 8, 16, 32, 64), (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_RECENT, _KERNEL = 8, 3  # steps that the convolution over time reads, and its span
_BATCH_SIZE, _MAX_STEPS = 512, 10
_SAMPLE_ENTRIES, _MAX_JUDGED = 2**23, 5000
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


class _SquaredError(nn.Module):
    """Over the targets that are not missing."""

    def forward(self, predicted: Tensor, targets: Tensor) -> Tensor:
        return (predicted - targets.nan_to_num()).mul(~targets.isnan()).square().mean()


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


@dataclass
class Forecaster:
    scaling: SeriesScaling
    n_lags: int
    hidden_size: int
    horizon: int
    weights: Weights

    @classmethod
    def fit(
        cls,
        series: np.ndarray,
        adjacency: sparse.csr_array,
        sizes: tuple[int | None, int, int],
        schedule: Schedule,
        loop: Loop,
        rng: np.random.Generator,
    ) -> tuple[Self, History]:
        """``sizes`` are the lags, if given, the hidden size and the horizon.

        The last fifth of the time makes every choice. Then all of it trains.
        """
        (given, hidden_size, horizon), n_times = sizes, len(series)
        lags = [given] if given else [n for n in _LAGS if n <= max(n_times // 4, _LAGS[0])]
        split = n_times - max(round(_HELD_OUT_SHARE * n_times), 1)

        def windows(in_steps: bool, end: int) -> Windows:
            return Windows(
                series, SeriesScaling.fit(series[:end], adjacency, in_steps), max(lags), horizon
            )

        steps, levels = windows(True, split), windows(False, split)
        judged = levels.draw(split, n_times, _MAX_JUDGED, rng)
        truth, nodes = levels.truth(judged, n_times), judged[:, None] % levels.n_nodes
        units = levels.scaling.is_live[nodes] / levels.scaling.scale[nodes]

        def error(tried: _Filter) -> float:
            return np.nansum(
                ((tried.windows.unscaled(judged, tried.outputs(judged)) - truth) * units) ** 2
            )

        # Every window draws the same numbers, so that naming the chosen one gives the same model.
        seed = rng.integers(2**31)
        filters = (
            _Filter.fit_all(each, n, split, np.random.default_rng(seed))
            for each in (steps, levels)
            for n in lags
        )
        best = min(chain.from_iterable(filters), key=error)
        model = cls(best.windows.scaling, best.n_lags, hidden_size, horizon, Weights({}, None))
        history = model._train(best, split, judged, schedule, loop, rng)
        misses = np.nan_to_num(best.outputs(judged) - best.windows.targets(judged, n_times))
        is_needed = min(history[:, "valid_loss"]) < np.square(misses).mean()

        whole = windows(model.scaling.in_steps, n_times)
        final = _Filter.fit_all(whole, model.n_lags, n_times, rng)[_PENALTIES.index(best.penalty)]
        model.scaling, model.weights = whole.scaling, Weights.of(model._network(loop.like, final))
        if is_needed:
            schedule = replace(schedule, max_epochs=kept_epoch(history))
            model._train(final, n_times, judged, schedule, loop, rng)
        return model, history

    def _train(
        self,
        start: _Filter,
        end: int,
        judged: np.ndarray,
        schedule: Schedule,
        loop: Loop,
        rng: np.random.Generator,
    ) -> History:
        """Learn, on the times before ``end``, what the filter misses."""
        like, windows, network = loop.like, start.windows, self._network(loop.like, start)

        def step(numbers: np.ndarray, until: int) -> Step:
            targets = to_tensor(windows.targets(numbers, until), like)
            return Batch(to_tensor(windows.inputs(numbers, self.n_lags), like), targets), targets

        def steps() -> Iterator[Step]:
            while True:
                yield step(windows.draw(_first(self.n_lags, end), end, _BATCH_SIZE, rng), end)

        n_steps = min(-(-end * windows.n_nodes // _BATCH_SIZE), _MAX_STEPS)
        keeper = KeepBest(None, end < windows.n_times, like, schedule.patience)
        batches, validation = Epochs(steps(), n_steps), [step(judged, windows.n_times)]
        history = loop.run(
            network, schedule, batches, validation, [keeper], criterion=_SquaredError()
        )
        self.weights = Weights.of(network)
        return history

    def predict(self, history: np.ndarray, like: Tensor) -> np.ndarray:
        recent = history[-self.n_lags - 1 :]
        # Only gaps at the window's start need the time before it.
        series = history if np.isnan(recent[0]).any() else recent
        windows = Windows(series, self.scaling, self.n_lags, self.horizon)
        return self._forecast(windows, windows.between(len(series), len(series) + 1), like).T

    def errors(self, series: np.ndarray, like: Tensor) -> np.ndarray:
        """Of the forecasts from each time of the second half on; NaN where the truth is unknown."""
        windows = Windows(series, self.scaling, self.n_lags, self.horizon)
        numbers = windows.between(len(series) // 2, len(series))
        return self._forecast(windows, numbers, like) - windows.truth(numbers, len(series))

    @torch.no_grad()
    def _forecast(self, windows: Windows, numbers: np.ndarray, like: Tensor) -> np.ndarray:
        network = self.weights.load(lambda: self._network(like))

        def outputs(some: np.ndarray) -> np.ndarray:
            return network(to_tensor(windows.inputs(some, self.n_lags), like)).cpu().numpy()

        return windows.unscaled(numbers, map_rows(outputs, numbers, 4 * self.n_lags))

    def _network(self, like: Tensor, start: _Filter | None = None) -> _Network:
        network = _Network(self.scaling.n_channels, self.n_lags, self.hidden_size, self.horizon)
        if start is not None:
            network.linear.copy_(torch.from_numpy(start.weights))
        return network.to(like)


def _first(n_lags: int, end: int) -> int:
    """The first time with a whole window before it, unless that leaves too few."""
    return min(n_lags, end // 2)
