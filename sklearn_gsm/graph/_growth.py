"""A graph with more nodes or edges, as ``Graph.add_nodes`` returns it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph._adjacency import check_adjacency, check_axes, is_directed
from sklearn_gsm.graph._description import describe_relations
from sklearn_gsm.graph._ids import append_ids, check_ids
from sklearn_gsm.graph._tables import TableLayout
from sklearn_gsm.utils import (
    Table,
    as_native,
    as_table,
    check_order,
    column_labels,
    is_plain,
    is_reordered,
    may_be_row_numbers,
    resized,
    row_names,
    stack_rows,
)

if TYPE_CHECKING:
    from sklearn_gsm.graph._graph import Graph


def grow_by_matrices(
    graph: Graph, nodes: Any, edges: Any, ids: Any, indexes: list[pd.Index]
) -> Graph:
    if describe_relations(graph):
        raise ValueError(
            "A graph with keys, edge kinds or edge columns grows only by tables. Call "
            "add_nodes on the graph from Graph.from_tables, before any step transforms it, or "
            "convert the grown graph again."
        )
    features, index = _features_with(graph, nodes), row_names(nodes)
    if ids is not None:
        all_ids = append_ids(graph.node_ids, ids := check_ids(ids))
        if index is not None and not may_be_row_numbers(index, len(all_ids)):
            check_order(index, [ids], "The table of new nodes", "Use nodes.loc[ids].")
    elif nodes is None:
        all_ids = graph.node_ids
    elif graph.node_ids.equals(pd.RangeIndex(graph.n_nodes)):
        all_ids = pd.RangeIndex(graph.n_nodes + nodes if features is None else features.shape[0])
    else:
        raise ValueError("This graph's nodes have ids, so pass ids= for the new ones.")
    adjacency, size = graph.adjacency, len(all_ids)
    if adjacency is not None and edges is None:
        adjacency = resized(adjacency, size, size)
    elif adjacency is not None:
        adjacency = _with_new_rows(adjacency, edges, size, [all_ids, *indexes, *graph._indexes])
    grown = type(graph)(features, adjacency, ids=all_ids)
    grown.node_ids = all_ids
    if edges is None and graph._endpoint_counts is not None:
        grown._endpoint_counts = _padded_counts(graph._endpoint_counts, size)
    return grown


def grow_by_tables(graph: Graph, nodes: Any, edges: Any, layout: TableLayout) -> Graph:
    ids, features, keys = graph.node_ids, graph.features, graph.key_columns
    if nodes is not None:
        ids = layout.grow_ids(ids, nodes)
        features = _features_with(graph, layout.read_features(nodes))
        keys = {n: _stack_keys(keys[n], new) for n, new in layout.read_keys(nodes).items()}
    new, table = None, graph.edge_table
    if edges is not None:
        new, ids = layout.read_edges(edges, ids)
    grown = graph._from_edges(
        features, table if new is None or table is None else table.followed_by(new), ids
    )
    grown.key_columns = keys
    if table is None and graph.adjacency is not None:
        grown.adjacency = resized(graph.adjacency, len(ids), len(ids))
        if new is not None:
            old, added = grown.adjacency, new.adjacency(ids)
            joined = old.maximum(added) if layout.weight is None else old + added
            grown.adjacency = check_adjacency(joined)
    if graph._endpoint_counts is not None:
        added_counts = 0 if new is None else new.endpoint_counts(len(ids))
        grown._endpoint_counts = _padded_counts(graph._endpoint_counts, len(ids)) + added_counts
    return grown


def _features_with(graph: Graph, new: Any) -> Table | None:
    if graph.features is None or new is None:
        return graph.features
    return stack_rows(graph.features, graph._aligned(as_table(new), "The new nodes"))


def _padded_counts(counts: np.ndarray, size: int) -> np.ndarray:
    return np.pad(counts, [(0, 0), (0, size - counts.shape[1])])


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


def _stack_keys(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """One above the other. Beside a gap, large integers would be rounded to floats."""
    mixed = [name for name in old if {old[name].dtype.kind, new[name].dtype.kind} > {"f"}]
    return pd.DataFrame(stack_rows(old.astype(dict.fromkeys(mixed, object)), new))


def _with_new_rows(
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
    return resized(adjacency, size, size) + (new if is_directed(adjacency) else new.maximum(new.T))
