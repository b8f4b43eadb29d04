"""The nodes whose labels a supervised transformer has read, and finding them in a later graph."""

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse

from sklearn_gsm.graph import Graph
from sklearn_gsm.utils import draw_rows, take_rows

_N_FINGERPRINTS, _SAME_SHARE = 100, 0.9


def describe_sources(graph: Graph, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Enough of the nodes whose labels a transformer read to know them in a later graph."""
    sampled = draw_rows(len(rows), _N_FINGERPRINTS)
    return {
        "ids": graph.node_ids.to_numpy()[rows],
        "sampled": sampled,
        "fingerprints": _fingerprints(graph, rows[sampled]),
    }


def find_sources(graph: Graph, sources: dict[str, np.ndarray]) -> np.ndarray:
    """The rows of those nodes.

    Another graph can reuse their ids, so nearly all must have kept their features or their edges.
    """
    rows = graph.node_ids.get_indexer(pd.Index(sources["ids"], tupleize_cols=False))
    sampled = rows[sources["sampled"]]
    if (sampled >= 0).any():
        found, before = _fingerprints(graph, sampled[sampled >= 0]), sources["fingerprints"]
        is_same = (found == before[sampled >= 0]) & (found != 0)
        if is_same.mean(axis=0).max() >= _SAME_SHARE:
            return rows[rows >= 0]
    return rows[:0]


def _fingerprints(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """For each row, hashes of its features and of its neighbours; 0 if the graph has no edges."""
    hashes = np.zeros((len(rows), 2), dtype=np.uint64)
    for place, table in enumerate([graph.features, graph.adjacency]):
        if table is not None:
            part = take_rows(table, rows)
            if isinstance(part, sparse.csr_array):
                part = part.tolil()
                contents = list(zip(part.rows, part.data, strict=True))
            else:
                contents = np.asarray(part).tolist()
            hashes[:, place] = [xxhash.xxh3_64_intdigest(str(row).encode()) for row in contents]
    return hashes
