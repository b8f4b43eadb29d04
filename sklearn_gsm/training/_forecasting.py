"""Forecast a series on each node: convolution over the graph, then over time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.linear_model import ridge_regression
from skorch.history import History
from torch import Tensor, nn

from sklearn_gsm.graph._adjacency import is_directed
from sklearn_gsm.graph._blocks import map_rows
from sklearn_gsm.graph._normalize import mean_operator
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._batches import Batch, Epochs, Step
from sklearn_gsm.training._callbacks import KeepBest
from sklearn_gsm.training._loop import Loop, kept_epoch
from sklearn_gsm.training._model import Weights
from sklearn_gsm.training._recipes import Schedule

_LAGS, _PENALTIES = (4, 8, 16, 32, 64), (1e-4, 1e-3, 1e-2, 1e-1)
_RECENT, _KERNEL = 8, 3  # steps that the convolution over time reads, and its span
_BATCH_SIZE, _MAX_STEPS = 512, 10
_SAMPLE_ENTRIES, _MAX_JUDGED = 2**23, 5000
_HELD_OUT_SHARE = 0.2


class _Network(nn.Module):
    """A linear filter over the whole window, plus a convolutional correction from its end."""

    def __init__(self, n_channels: int, n_lags: int, width: int, horizon: int) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(n_channels * n_lags, horizon))
        self.recent = min(n_lags, _RECENT)
        self.kernel = min(n_lags, _KERNEL)
        self.convolution = nn.Linear(n_channels * self.kernel, width)
        self.head = nn.Linear(width * (self.recent - self.kernel + 1), horizon)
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
class _Examples:
    """An example is a node and a time: the window before that time, and the values from it on."""

    channels: np.ndarray  # (time, nodes, channels), after ``padding`` rows of zeros
    padding: int
    values: np.ndarray  # (time, nodes), followed by a horizon of gaps
    horizon: int

    def draw(self, start: int, end: int, size: int, rng: np.random.Generator) -> np.ndarray:
        count = (end - start) * self.values.shape[1]
        return start * self.values.shape[1] + rng.choice(count, min(size, count), replace=False)

    def get(self, numbers: np.ndarray, n_lags: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Targets from time ``end`` on count as missing."""
        times, nodes = np.divmod(numbers, self.values.shape[1])
        windows = sliding_window_view(self.channels, n_lags, axis=0)
        ahead = times[:, None] + np.arange(self.horizon)
        targets = np.where(ahead < end, self.values[ahead, nodes[:, None]], np.nan)
        return windows[times + self.padding - n_lags, nodes], targets


@dataclass
class Forecaster:
    """Each node's scale, the matrices of the graph convolution, and the network."""

    mean: np.ndarray
    scale: np.ndarray
    operators: list[sparse.csr_array]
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

        The last fifth of the time chooses lags, penalty and epochs. Then all of it trains.
        """
        given, n_times = sizes[0], len(series)
        frame = pd.DataFrame(series)
        mean, spread = frame.mean().fillna(0).to_numpy(), frame.std(ddof=0).to_numpy()
        scale = np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)
        directions = [adjacency, adjacency.T.tocsr()] if is_directed(adjacency) else [adjacency]
        lags = [given] if given else [n for n in _LAGS if n <= max(n_times // 4, _LAGS[0])]
        operators = list(map(mean_operator, directions))
        model = cls(mean, scale, operators, max(lags), *sizes[1:], Weights({}, None))
        values = np.pad(model._scaled(series), [(0, model.horizon), (0, 0)])
        examples = _Examples(model._channels(series), max(lags), values, model.horizon)

        split = n_times - max(round(_HELD_OUT_SHARE * n_times), 1)
        judged = examples.draw(split, n_times, _MAX_JUDGED, rng)

        def error(n_lags: int, linear: np.ndarray) -> float:
            windows, targets = examples.get(judged, n_lags, n_times)
            return np.nansum(np.square(windows.reshape(len(windows), -1) @ linear - targets))

        filters = {n: _filters(examples, n, split, rng) for n in lags}
        choices = [(n, penalty) for n in lags for penalty in _PENALTIES]
        model.n_lags, penalty = min(choices, key=lambda c: error(c[0], filters[c[0]][c[1]]))
        linear = filters[model.n_lags][penalty]
        history = model._train(examples, linear, split, judged, schedule, loop, rng)
        linear = _filters(examples, model.n_lags, n_times, rng)[penalty]
        schedule = replace(schedule, max_epochs=kept_epoch(history))
        model._train(examples, linear, n_times, judged, schedule, loop, rng)
        return model, history

    def _train(
        self,
        examples: _Examples,
        linear: np.ndarray,
        end: int,
        judged: np.ndarray,
        schedule: Schedule,
        loop: Loop,
        rng: np.random.Generator,
    ) -> History:
        """On the times before ``end``, starting from the ``linear`` filter, which stays fixed."""
        like, n_times = loop.like, len(examples.values) - self.horizon
        network = self._network(like)
        network.linear.requires_grad_(False).copy_(to_tensor(linear, like))

        def step(numbers: np.ndarray, until: int) -> Step:
            windows, targets = (
                to_tensor(p, like) for p in examples.get(numbers, self.n_lags, until)
            )
            return Batch(windows, targets), targets

        def steps() -> Iterator[Step]:
            while True:
                yield step(examples.draw(_first(self.n_lags, end), end, _BATCH_SIZE, rng), end)

        n_steps = min(-(-end * len(self.mean) // _BATCH_SIZE), _MAX_STEPS)
        keeper = KeepBest(None, end < n_times, like, schedule.patience)
        batches, validation = Epochs(steps(), n_steps), [step(judged, n_times)]
        history = loop.run(
            network, schedule, batches, validation, [keeper], criterion=_SquaredError()
        )
        self.weights = Weights.of(network)
        return history

    @torch.no_grad()
    def predict(self, history: np.ndarray, like: Tensor) -> np.ndarray:
        network = self.weights.load(lambda: self._network(like))
        # Only gaps at the window's start need the time before it.
        has_gaps = np.isnan(history[-self.n_lags :][0]).any()
        channels = self._channels(history if has_gaps else history[-self.n_lags :])
        windows = channels[-self.n_lags :].transpose(1, 2, 0)
        scaled = map_rows(lambda some: network(to_tensor(some, like)).cpu().numpy(), windows, 256)
        return scaled.T * self.scale + self.mean

    def _network(self, like: Tensor) -> _Network:
        n_channels = 1 + 2 * len(self.operators)
        return _Network(n_channels, self.n_lags, self.hidden_size, self.horizon).to(like)

    def _scaled(self, series: np.ndarray) -> np.ndarray:
        return ((series - self.mean) / self.scale).astype(np.float32)

    def _channels(self, series: np.ndarray) -> np.ndarray:
        """Each node's values and their means one and two hops away. Gaps repeat the last value."""
        own = pd.DataFrame(self._scaled(series)).ffill().fillna(0).to_numpy().T
        near = [operator @ own for operator in self.operators]
        far = [operator @ values for operator, values in zip(self.operators, near, strict=True)]
        return np.pad(np.stack([own, *near, *far]).T, [(self.n_lags, 0), (0, 0), (0, 0)])


def _first(n_lags: int, end: int) -> int:
    """The first time with a whole window before it, unless that leaves too few."""
    return min(n_lags, end // 2)


def _filters(
    examples: _Examples, n_lags: int, end: int, rng: np.random.Generator
) -> dict[float, np.ndarray]:
    """Ridge regression for each penalty. Older values are held closer to zero."""
    n_channels = examples.channels.shape[2]
    size = max(_SAMPLE_ENTRIES // (n_channels * max(n_lags, _LAGS[-1])), 1000)
    windows, targets = examples.get(examples.draw(_first(n_lags, end), end, size, rng), n_lags, end)
    freedom = np.tile(np.arange(n_lags, 0, -1) ** -0.5, n_channels)
    inputs = windows.reshape(len(windows), -1) * freedom
    filters = np.zeros((len(_PENALTIES), inputs.shape[1], examples.horizon))
    for step, target in enumerate(targets.T):
        if (known := ~np.isnan(target)).any():
            wanted = np.tile(target[known, None], len(_PENALTIES))
            alphas = np.multiply(_PENALTIES, known.sum())
            filters[:, :, step] = ridge_regression(inputs[known], wanted, alphas) * freedom
    return dict(zip(_PENALTIES, filters, strict=True))
