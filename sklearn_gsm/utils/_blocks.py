"""Large tables, a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_BLOCK_ENTRIES = 2**19
_SAMPLE_ENTRIES = 2**21


@dataclass
class LazyRows:
    """The dense table ``function(source)``, of which only the rows asked for are computed."""

    source: Any
    function: Callable[[Any], Any]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], self.width

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.function(self.source[rows])


type Features = np.ndarray | sparse.csr_array | LazyRows


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Blocks that fit the processor's cache; at least one."""
    step = max(_BLOCK_ENTRIES // max(width, 1), 64)
    return (slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step))


def map_rows(function: Callable[[Any], np.ndarray], table: Any, width: int = 0) -> np.ndarray:
    """``function(table)`` without whole temporaries; ``width`` is theirs, if above the table's."""
    if sparse.issparse(table):
        return function(table)
    result = None
    for block in row_blocks(table.shape[0], max(width, *table.shape[1:], 1)):
        part = function(table[block])
        if result is None:
            result = np.empty((table.shape[0], *part.shape[1:]), dtype=part.dtype)
        result[block] = part
    assert result is not None
    return result


def shared_rows(table: Features, rows: np.ndarray) -> Any:
    """``table[rows]`` for reading only. It is no copy if those are all the rows in their order."""
    is_whole = len(rows) == table.shape[0] and bool((np.diff(rows) > 0).all())
    return in_memory(table) if is_whole else table[rows]


def in_memory(table: Features) -> Any:
    return map_rows(np.asarray, table) if isinstance(table, LazyRows) else table


def draw_rows(n_rows: int, size: int) -> np.ndarray:
    """At most ``size`` random row numbers, in rising order. Every call draws the same ones."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def sample_size(table: Features) -> int:
    """Enough rows for column statistics, and of bounded size."""
    width = 1 if sparse.issparse(table) else max(table.shape[1], 1)
    return int(np.clip(_SAMPLE_ENTRIES // width, 2000, 50_000))


def row_sample(table: Features) -> Any:
    """Random rows. Where kinds of rows alternate, evenly spaced ones could all be alike."""
    n_rows, size = table.shape[0], sample_size(table)
    return in_memory(table) if n_rows <= size else table[draw_rows(n_rows, size)]


def row_hashes(table: Features) -> np.ndarray:
    """The sum of each value's float32 bits times its column's random number, modulo 2**64."""

    def bits(values: np.ndarray) -> np.ndarray:
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)

    if isinstance(table, sparse.csr_array):
        terms = bits(table.data) * pd.util.hash_array(table.indices.astype(np.int64) + 1)
        return np.diff(np.pad(terms.cumsum(), (1, 0))[table.indptr])
    factors = pd.util.hash_array(np.arange(table.shape[1], dtype=np.int64) + 1)
    return map_rows(lambda rows: bits(rows) @ factors, table)
