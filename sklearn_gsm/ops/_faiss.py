"""Faiss, in a process of its own.

Faiss and torch each bring an OpenMP runtime, and on macOS and Windows a process that loads both can
crash. The jobs are nested functions, which joblib sends by value. So the worker imports neither
this package nor torch.
"""

import multiprocessing
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from joblib.externals.loky import ProcessPoolExecutor

_N_PROBED = 32


def build_index(points: np.ndarray) -> np.ndarray:
    """An inverted file of 4-bit product codes, serialised. Rows have length 1 or 0."""

    def job() -> np.ndarray:
        import faiss

        n_points, width = points.shape
        n_lists = int(2 * n_points**0.5)
        # Narrow rows get finer codes, since each dimension then carries more.
        n_codes = width if width <= 32 else width // 2
        index: Any = faiss.index_factory(width, f"IVF{n_lists},PQ{n_codes}x4fsr")
        index.cp.min_points_per_centroid = 1
        index.train(points[:: max(1, n_points // (40 * n_lists))])
        index.add(points)
        return faiss.serialize_index(index)

    return _in_worker(job)


def search_index(index: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Each query's k likeliest neighbours; -1 where the probed lists hold fewer."""

    def job() -> np.ndarray:
        import faiss

        loaded: Any = faiss.deserialize_index(index)
        loaded.nprobe = min(loaded.nlist, _N_PROBED * max(1, k // 128))
        blocks = np.array_split(queries, len(queries) // 20_000 + 1)
        return np.concatenate([loaded.search(block, k)[1].astype(np.int32) for block in blocks])

    return _in_worker(job)


def _in_worker(job: Callable[[], np.ndarray]) -> np.ndarray:
    """The job's result, from a new process if this one may start one."""
    if multiprocessing.current_process().daemon:  # Such as a Dask worker. It may start no process.
        return job()
    # Not joblib's shared pool, whose workers may have imported torch for a search.
    with ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": str(torch.get_num_threads())}) as worker:
        return worker.submit(job).result()
