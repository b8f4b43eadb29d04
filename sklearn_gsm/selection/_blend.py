"""Blend predictions, and find the share that one of them deserves."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
from torch import Tensor

from sklearn_gsm.targets import Labels, squared_errors

_SHARES = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
_N_RESAMPLES, _MAX_GROUPS = 200, 2000


def blend(predictions: Iterable[Tensor], shares: Iterable[Any] | None = None) -> Tensor:
    """The weighted mean of the predictions, of which one is held at a time. Shares default to 1.

    A share is a number, or a column with one for each row.
    """
    total: Any = 0
    total_share = 0.0
    for prediction, share in zip(
        predictions, repeat(1.0) if shares is None else shares, strict=False
    ):
        total, total_share = total + share * prediction, total_share + share
    return total / total_share


def best_share(
    base: Tensor, addition: Tensor, labels: Labels, rng: np.random.Generator, optimism: float = 0
) -> float:
    """The share of ``addition`` in its best blend with ``base``, as a mean over resampled labels.

    That is near a half where the labels cannot tell the two apart, and 0 or 1 where they can. The
    errors of ``base`` count ``1 + optimism / n_labels`` times, if it was tuned to these labels.
    """
    if not len(labels):
        return 0.0
    blends = (blend([base, addition], [1 - share, share]) for share in _SHARES.tolist())
    errors = np.stack([squared_errors(each, labels) for each in blends], axis=1)
    errors *= labels.shares[:, None] * (1 + optimism / labels.effective_size * (1 - _SHARES))
    # With many labels, resampling groups of them is as good and far cheaper.
    starts = np.arange(0, len(errors), len(errors) // _MAX_GROUPS + 1)
    groups = np.add.reduceat(rng.permutation(errors), starts)
    resamples = rng.standard_exponential((_N_RESAMPLES, len(groups)), dtype=np.float32)
    return float(_SHARES[(resamples @ groups).argmin(axis=1)].mean())
