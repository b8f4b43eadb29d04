"""Results of graph-only work, shared by all the fits of a process.

A key is a digest of a pure function's arguments, by content, and results are copied on the way in
and out. So no change to any object can make an entry stale. Predictions read the cache but do not
add to it: each brings new rows, whose results would never be asked for again.
"""

import io
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np
import torch
import xxhash
from cachetools import LRUCache
from sklearn.utils import Bunch

from sklearn_gsm.utils._blocks import row_blocks

_MAX_BYTES = 2**30
_MAX_ENTRY_BYTES = _MAX_BYTES // 8

_entries: LRUCache = LRUCache(_MAX_BYTES, getsizeof=lambda parts: sum(map(len, parts)))
_hits: Counter[str] = Counter()
_misses: Counter[str] = Counter()
_lock = threading.Lock()
_keeps_results = ContextVar("keeps_results", default=True)


@contextmanager
def adding_to_cache(enabled: bool) -> Iterator[None]:
    """Set whether this thread's new results are kept."""
    token = _keeps_results.set(enabled)
    try:
        yield
    finally:
        _keeps_results.reset(token)


def cached[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For a function whose result depends on its arguments alone."""
    name = function.__qualname__

    @wraps(function)
    def lookup(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        # These settings change a result's last digits.
        modes = torch.get_num_threads(), *map(torch.is_autocast_enabled, ("cpu", "cuda"))
        try:
            key = digest((function.__module__, name, arguments, keywords, modes))
        except AttributeError, TypeError, pickle.PicklingError:  # A table can hold any object.
            return function(*arguments, **keywords)
        with _lock:
            parts = _entries.get(key)
            (_misses if parts is None else _hits)[name] += 1
        if parts is not None:
            return pickle.loads(parts[0], buffers=map(bytearray, parts[1:]))
        result = function(*arguments, **keywords)
        if not _keeps_results.get():
            return result
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(result, protocol=5, buffer_callback=buffers.append)
        if len(head) + sum(buffer.raw().nbytes for buffer in buffers) <= _MAX_ENTRY_BYTES:
            with _lock:
                _entries[key] = [head, *(buffer.raw().tobytes() for buffer in buffers)]
        return result

    return lookup


def cache_info() -> Bunch:
    """Describe this process's cache of work that depends on the graph alone.

    Returns
    -------
    info : Bunch
        ``hits`` and ``misses`` count the uses of each step. ``n_bytes`` is at most ``max_bytes``.
    """
    with _lock:
        counts = {"hits": dict(_hits), "misses": dict(_misses)}
        return Bunch(**counts, n_bytes=_entries.currsize, max_bytes=_MAX_BYTES)


def clear_cache() -> None:
    """Free the memory of this process's cache. No result depends on the cache."""
    with _lock:
        for store in (_entries, _hits, _misses):
            store.clear()


class _ContentPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.flags.forc:  # It would be copied whole.
            blocks = row_blocks(len(value), value[0].size)
            return tuple, ([digest(value[rows].copy()) for rows in blocks],)
        if isinstance(value, np.memmap):
            return np.asarray, (np.asarray(value),)  # A subclass would be copied.
        if isinstance(value, torch.Tensor):
            return tuple, ((str(value.device), value.cpu().numpy()),)  # Torch adds an address.
        return NotImplemented


def digest(value: Any) -> bytes:
    """Of the content, without copying arrays. Only good within one set of library versions."""
    state, head = xxhash.xxh3_128(), io.BytesIO()
    pickler = _ContentPickler(head, 5, buffer_callback=lambda buffer: state.update(buffer.raw()))
    pickler.fast = True  # Equal objects pickle alike, whether or not they are the same object.
    pickler.dump(value)
    state.update(head.getbuffer())
    return state.digest()
