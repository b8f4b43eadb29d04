"""More rows for a graph's features and adjacency."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph._adjacency import check_adjacency, check_axes, is_directed
from sklearn_gsm.utils import (
    Table,
    as_native,
    check_order,
    column_labels,
    is_plain,
    is_reordered,
    row_names,
)


def align_columns(new: Table, labels: pd.Index | None, width: int, whose: str) -> Table:
    """``new`` with the ``width`` columns of the other rows, in their order."""
    given, differ = column_labels(new), new.shape[1] != width
    if given is not None and labels is not None and not given.equals(labels):
        ours, theirs = labels.map(str), given.map(str)
        if is_reordered(given, labels):
            return pd.DataFrame(new).iloc[:, theirs.get_indexer(ours)]
        differ |= not (is_plain(given) or is_plain(labels) or theirs.equals(ours))
    if differ:
        raise ValueError(
            f"{whose} have the columns {new.shape[1] if given is None else given.tolist()}, but "
            f"the others have {width if labels is None else labels.tolist()}. Give them the same "
            "columns."
        )
    return new


def padded(adjacency: sparse.csr_array, size: int) -> sparse.csr_array:
    """A copy with isolated nodes added, up to ``size``."""
    grown = adjacency.copy()
    grown.resize((size, size))
    return grown


def with_new_rows(
    adjacency: sparse.csr_array, edges: Any, size: int, namings: Sequence[pd.Index]
) -> sparse.csr_array:
    """The adjacency of ``size`` nodes, given the ``edges`` of ``Graph.add_nodes`` as a matrix.

    ``namings`` name the old nodes, or all of them.
    """
    n_old, block = adjacency.shape[0], sparse.coo_array(as_native(edges))
    if block.shape not in [(size - n_old, n_old), (size - n_old, size), (size, size)]:
        raise ValueError(
            f"edges has shape {block.shape}, but {size - n_old} new nodes need "
            f"({size - n_old}, {n_old}), ({size - n_old}, {size}) or ({size}, {size})."
        )
    height, width = block.shape
    for index, start, end in [
        (row_names(edges), size - height, size),
        (column_labels(edges), 0, width),
    ]:
        long_enough = [names for names in namings if len(names) >= end]
        fix = "Order both of its axes like the nodes, with .loc."
        check_order(index, long_enough, "edges", fix, np.arange(start, end))
    if height == size:
        check_axes(edges)
        return block  # The new Graph checks the rest.
    entries = (block.data, (block.row + n_old, block.col))
    new = check_adjacency(sparse.coo_array(entries, shape=(size, size)))
    return padded(adjacency, size) + (new if is_directed(adjacency) else new.maximum(new.T))
