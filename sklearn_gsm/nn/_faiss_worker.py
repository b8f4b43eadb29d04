"""A program that answers one pickled request to Faiss, from standard input to standard output.

It runs apart because Faiss and torch each bring an OpenMP runtime, and on macOS and Windows a
process that loads both can crash. So it must import nothing from this package.
"""

import pickle
import sys
from typing import Any

import numpy as np

_N_PROBED = 32


def build(points: np.ndarray) -> np.ndarray:
    """An inverted file of 4-bit product codes, serialised. Rows have length 1 or 0."""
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


def search(index: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Each query's k likeliest neighbours; -1 where the probed lists hold fewer."""
    import faiss

    loaded: Any = faiss.deserialize_index(index)
    loaded.nprobe = min(loaded.nlist, _N_PROBED * max(1, k // 128))
    blocks = np.array_split(queries, len(queries) // 20_000 + 1)
    return np.concatenate([loaded.search(block, k)[1].astype(np.int32) for block in blocks])


if __name__ == "__main__":
    name, arguments = pickle.load(sys.stdin.buffer)
    answer = build(*arguments) if name == "build" else search(*arguments)
    pickle.dump(answer, sys.stdout.buffer, 5)
