"""A table whose rows know their node."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import asdict
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sklearn_gsm.graph._adjacency import check_adjacency, is_directed
from sklearn_gsm.graph._converters import networkx_edges, networkx_features, pyg_edges
from sklearn_gsm.graph._growth import align_columns, padded, with_new_rows
from sklearn_gsm.graph._tables import TableLayout, check_ids, check_same_kind, locate
from sklearn_gsm.utils import (
    PickledByPublicName,
    Table,
    adding_to_cache,
    as_column,
    as_native,
    as_table,
    check_order,
    column_labels,
    is_mask,
    is_plain,
    may_be_row_numbers,
    n_bytes,
    row_names,
    stack_rows,
)

_MAX_NESTING = 8  # selections of selections whose indexes a view remembers


class Graph(PickledByPublicName):
    """Features and edges in one object that scikit-learn can split like a table.

    ``graph[rows]`` is a cheap view: it selects rows and keeps the whole graph behind them, so a
    model that is fitted or scored on the view still sees every node and edge.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame, tensor or None
        One row a node. With None, estimators describe nodes by the graph's structure.
    adjacency : matrix of shape (n_nodes, n_nodes) or None, default=None
        ``adjacency[i, j]`` is the weight of the edge from i to j; row i gathers from its entries.
        With None, estimators link rows with similar features.
    ids : sequence or None, default=None
        A unique name for each node; the row numbers by default.

    Attributes
    ----------
    features : array, CSR array, DataFrame or None
        The features of all nodes, also in a view.
    adjacency : CSR array or None
        The edges of all nodes, also in a view.
    feature_names : list of str or None
        The names of the columns, if they have any.
    rows : ndarray
        The nodes in view, as row numbers of ``features``.
    node_ids : pandas.Index
        The ids of all nodes; ``ids`` has those in view.
    label_sources : ndarray
        The nodes whose labels a ``NodeTransformer`` has used to make the features.

    Examples
    --------
    >>> import numpy as np
    >>> graph = Graph(np.eye(3), [[0, 1, 0], [1, 0, 0], [0, 0, 0]], ids=["a", "b", "c"])
    >>> graph
    Graph(3 nodes, 1 undirected edges, 3 features, 1 isolated nodes, 2 components)
    >>> graph.loc[["c", "a"]].rows
    array([2, 0])
    """

    ndim = 2
    # The indexes that the rows came with, by which inputs in another order are recognised.
    _indexes: Sequence[pd.Index] = ()
    # What the index of a Series can become that is selected along with the rows in view.
    _selected: Sequence[pd.Index] = ()
    # The rows that a scikit-learn splitter has taken this view from.
    _split_from: np.ndarray | None = None
    # For each node of a graph from tables, how often it is in the first and second endpoint column.
    _endpoint_counts: np.ndarray | None = None

    def __init__(self, X: Any, adjacency: Any = None, *, ids: Any = None) -> None:
        if isinstance(X, Graph):
            raise TypeError("X is a Graph already. For other edges use Graph(X.features, A).")
        if X is None and adjacency is None:
            raise ValueError("A Graph needs features, an adjacency or both.")
        self.features = None if X is None else as_table(X)
        self.feature_names = _column_names(self.features)
        n_rows = None if self.features is None else self.features.shape[0]
        self.adjacency = None if adjacency is None else check_adjacency(adjacency, n_rows)
        self.rows = np.arange(self.n_nodes)
        self.node_ids = pd.RangeIndex(self.n_nodes) if ids is None else check_ids(ids)
        self.node_ids = self.node_ids.rename(getattr(ids, "name", None))
        if len(self.node_ids) != self.n_nodes:
            raise ValueError(f"Got {len(self.node_ids)} ids for {self.n_nodes} nodes.")
        self.label_sources = self.rows[:0]
        self._layout: dict[str, Any] | None = None
        self._keep_indexes(X, adjacency, ids)

    def _keep_indexes(self, X: Any, adjacency: Any, ids: Any) -> None:
        """Each input that names the rows must agree with those before it."""
        if isinstance(ids, pd.Series):
            self._indexes = [ids.index]
        if (index := row_names(X)) is not None:
            # A shuffled frame's own row numbers may well be the same numbers as its ids.
            if not may_be_row_numbers(index, self.n_nodes):
                self._check_order(index, "X")
            self._indexes = [*self._indexes, index]
        axes = [
            axis for axis in (row_names(adjacency), column_labels(adjacency)) if axis is not None
        ]
        fix = "Use adjacency.loc[names, names], with the ids or X.index as the names."
        for axis in axes:
            for namings in ([self._given_ids], [self._given_ids, *self._indexes]):
                check_order(axis, namings, "The adjacency", fix, plain_counts=True)
        self._indexes = [*self._indexes, *[axis for axis in axes if not is_plain(axis)][:1]]

    @property
    def _given_ids(self) -> pd.Index | None:
        return None if isinstance(self.node_ids, pd.RangeIndex) else self.node_ids

    def _check_order(self, index: pd.Index | None, what: str) -> None:
        """Refuse an index that names the rows in view in another order."""
        if index is None or any(
            index.name == own.name and index.equals(own) for own in self._selected
        ):
            return
        fixes = [
            "If its index holds node ids, reorder it with .loc[graph.ids], or select the rows with "
            "graph.loc[its.index].",
            *[
                "If it has the index of the table X that the rows came from, reorder it with "
                ".loc[X.index] or, for a part of a graph, with .loc[X.index[part.rows]]."
            ]
            * len(self._indexes),
        ]
        namings = [self._given_ids, *self._indexes]
        check_order(index, namings, what, fixes, self.rows, among=self._split_from)

    def _view(self, positions: np.ndarray | slice, index: pd.Index | None = None) -> Self:
        """The rows at ``positions``, which were selected by a Series with that ``index``."""
        view, selected = (
            copy.copy(self),
            [pd.RangeIndex(len(self)), *self._selected[-_MAX_NESTING:]],
        )
        view.rows, view._split_from = self.rows[positions], None
        view._selected = [names[positions] for names in selected] + (
            [] if index is None else [index]
        )
        return view

    @classmethod
    def from_tables(
        cls,
        nodes: Any,
        edges: Any,
        *,
        id: Hashable,
        endpoints: Sequence[Hashable],
        features: Sequence[Hashable] | None,
        weight: Hashable | None = None,
        directed: bool = False,
    ) -> Self:
        """Build a graph from a node table and an edge table, matched by id.

        Parameters
        ----------
        nodes, edges : pandas or Polars DataFrame
            Rows keep the order of ``nodes``.
        id : column name
            The node table's id column.
        endpoints : pair of column names
            The edge table's columns with the ids that an edge leads from and to.
        features : list of column names, or None
            The node columns to learn from. Leave the label out. None or ``[]`` for no features.
        weight : column name or None, default=None
            The edge table's weights; those of repeated rows add up. Without weights an edge
            counts once, however often it is listed.
        directed : bool, default=False
            If False, an edge may be listed in either direction or in both.
        """
        names = _as_names(features)
        layout = TableLayout(id, endpoints, names, weight, directed)
        ids, table = layout.read_nodes(nodes)
        adjacency, endpoint_counts = layout.read_edges(edges, ids)
        graph = cls(table, adjacency, ids=ids)
        graph._layout, graph._endpoint_counts = asdict(layout), endpoint_counts
        graph._indexes = [nodes.index] if isinstance(nodes, pd.DataFrame) else []
        return graph

    @classmethod
    def from_networkx(
        cls, graph: Any, *, features: Sequence[str] | None = None, weight: str | None = "weight"
    ) -> Self:
        """Convert a NetworkX graph; its nodes become the ids.

        ``features`` lists the node attributes to learn from; one that holds a vector gives a
        column for each entry. ``weight`` names the edge attribute with the weights, and an edge
        without it weighs 1. Without weights, the parallel edges of a multigraph count once.
        """
        table = networkx_features(graph, _as_names(features))
        return cls(table, networkx_edges(graph, weight), ids=list(graph))

    @classmethod
    def from_pyg(cls, data: Any, *, weight: str | None = "auto") -> Self:
        """Convert a PyTorch Geometric ``Data``: its ``x``, its ``edge_index`` and its weights.

        Messages keep their flow, so the edge ``source -> target`` is ``adjacency[target, source]``.

        ``weight`` names the attribute with one number for each edge. "auto" takes the first that
        exists of ``edge_weight``, ``weight`` and ``edge_attr``, and None takes none. Without
        weights, a repeated edge counts once.
        """
        adjacency = pyg_edges(data, weight)
        return cls(data.x, adjacency)

    @adding_to_cache(False)
    def add_nodes(self, nodes: Any, edges: Any = None, *, ids: Any = None) -> "Graph":
        """Return a new, whole graph with more nodes after the present ones.

        Parameters
        ----------
        nodes : table, or int for a graph without features
            The new rows. For a graph from ``from_tables``, a table with the same columns.
        edges : table, matrix or None, default=None
            For a graph from ``from_tables``, the new rows of the edge table. Otherwise the new
            rows of the adjacency, of shape (new, old) or (new, old + new), which are mirrored if
            the graph is undirected; or a square matrix that is the whole grown adjacency.
        ids : sequence or None, default=None
            The new nodes' ids, unless a table holds them; the next row numbers by default.
        """
        layout = None if self._layout is None else TableLayout(**self._layout)
        index = row_names(nodes)
        if layout is not None:
            ids, nodes = layout.read_nodes(nodes)
        features = self.features
        if features is not None:
            features = stack_rows(features, self._aligned(as_table(nodes), "The new nodes"))
        if ids is None:
            if not self.node_ids.equals(pd.RangeIndex(self.n_nodes)):
                raise ValueError("This graph's nodes have ids, so pass ids= for the new ones.")
            all_ids = pd.RangeIndex(self.n_nodes + nodes if features is None else features.shape[0])
        else:
            ids = check_ids(ids)
            check_same_kind(self.node_ids, ids, "The new nodes' id column")
            all_ids = check_ids(self.node_ids.astype(object).append(ids.astype(object)))
            if layout is None and index is not None and not may_be_row_numbers(index, len(all_ids)):
                check_order(index, [ids], "The table of new nodes", "Use nodes.loc[ids].")
        indexes = [] if index is None else [old.append(index) for old in self._indexes]
        adjacency, endpoint_counts = self._edges_with(edges, all_ids, indexes, layout)
        grown = Graph(features, adjacency, ids=all_ids)
        grown.node_ids = all_ids.rename(self.node_ids.name)
        grown.feature_names, grown.label_sources = self.feature_names, self.label_sources
        grown._layout, grown._indexes = self._layout, indexes
        grown._endpoint_counts = endpoint_counts
        return grown

    def _aligned(self, new: Table, whose: str) -> Table:
        labels = (
            column_labels(self.features)
            if self.feature_names is None
            else pd.Index(self.feature_names)
        )
        return align_columns(new, labels, self.shape[1], whose)

    def _edges_with(
        self, edges: Any, ids: pd.Index, indexes: list[pd.Index], layout: TableLayout | None
    ) -> tuple[sparse.csr_array | None, np.ndarray | None]:
        """The grown adjacency, and ``_endpoint_counts`` for it."""
        size, counts = len(ids), self._endpoint_counts
        if self.adjacency is None:
            if edges is not None:
                raise ValueError("This graph has no edges, so its new nodes can have none.")
            return None, None
        counts = None if counts is None else np.pad(counts, [(0, 0), (0, size - self.n_nodes)])
        if edges is None:
            return padded(self.adjacency, size), counts
        if layout is None:
            return with_new_rows(self.adjacency, edges, size, [ids, *indexes, *self._indexes]), None
        old, (new, new_counts) = padded(self.adjacency, size), layout.read_edges(edges, ids)
        counts = None if counts is None else counts + new_counts
        return old.maximum(new) if layout.weight is None else old + new, counts

    def with_features(self, X: Any, names: Sequence[str] | None = None) -> Self:
        """The same view of the same nodes and edges, with other features for all nodes."""
        features = as_table(X)
        if features.shape[0] != self.n_nodes:
            raise ValueError(f"Got {features.shape[0]} rows of features for {self.n_nodes} nodes.")
        graph = copy.copy(self)
        fix = "Order it like the nodes, with .loc."
        check_order(row_names(X), [self._given_ids, *self._indexes], "X", fix)
        graph.features, graph._layout = features, None
        graph.feature_names = _column_names(features) if names is None else list(names)
        return graph

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the whole graph."""
        whole: Any = self.adjacency if self.features is None else self.features
        return whole.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows in view, and of feature columns."""
        return len(self.rows), 0 if self.features is None else self.features.shape[1]

    @property
    def ids(self) -> pd.Index:
        """The ids of the rows in view."""
        return self.node_ids[self.rows]

    @property
    def loc(self) -> "_ById":
        """Select rows by id, in the order asked for: ``graph.loc[["b", "a"]]``."""
        return _ById(self)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Self:
        # scikit-learn asks for graph[rows, ...] or graph[rows, :].
        is_split = isinstance(key, tuple) and len(key) == 2
        if is_split:
            key, columns = key
            if columns is not ... and not (isinstance(columns, slice) and columns == slice(None)):
                raise TypeError(_NO_ARRAY)
        view = self._view(key) if isinstance(key, slice) else self._select(key)
        view._split_from = self.rows if is_split else None
        return view

    def _select(self, key: Any) -> Self:
        values = np.atleast_1d(as_native(key))
        if values.ndim > 1 or (values.size and values.dtype.kind not in "biu"):
            raise TypeError(
                "Select rows by position, slice or boolean mask; by id, with graph.loc[ids]."
            )
        if not is_mask(values, len(self)):
            return self._view(values.astype(np.intp), row_names(key))
        if len(values) != len(self):
            raise ValueError(
                f"The mask has {len(values)} entries, but the graph has {len(self)} rows in view. "
                "Give one True or False (or 1 or 0) for each row."
            )
        self._check_order(row_names(key), "The mask")
        return self._view(np.flatnonzero(values))

    def __sizeof__(self) -> int:
        # By this, Dask sees that a graph is worth sending to each worker once, not with each task.
        return sum(map(n_bytes, (self.features, self.adjacency, self.rows)))

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_NO_ARRAY)

    @adding_to_cache(False)
    def __repr__(self) -> str:
        whole = len(self) == self.n_nodes
        nodes = ("" if whole else f"{len(self):,} of ") + f"{self.n_nodes:,} nodes"
        if self.adjacency is None:
            return f"Graph({nodes}, no edges, {self.shape[1]:,} features)"
        directed = is_directed(self.adjacency)
        n_edges = self.adjacency.nnz if directed else sparse.triu(self.adjacency).nnz
        kind = "directed" if directed else "undirected"
        if (self.adjacency.data != 1).any():
            kind += " weighted"
        n_components, component = connected_components(self.adjacency, directed=False)
        n_isolated = np.sum(np.bincount(component) == 1)
        return (
            f"Graph({nodes}, {n_edges:,} {kind} edges, {self.shape[1]:,} features, "
            f"{n_isolated:,} isolated nodes, {n_components:,} components)"
        )


def as_graph(X: Any, adjacency: Any) -> Graph:
    """What a user passed to an estimator as a Graph, which has rows in view."""
    if isinstance(X, Graph) and adjacency is not None:
        raise ValueError("X is a Graph, which carries its own edges. Leave adjacency= out.")
    graph = X if isinstance(X, Graph) else Graph(X, adjacency)
    if not len(graph):
        raise ValueError(
            f"Found 0 sample(s) (shape={graph.shape}) while a minimum of 1 is required."
        )
    if graph.features is not None and not graph.shape[1]:
        raise ValueError(
            f"Found 0 feature(s) (shape={graph.shape}) while a minimum of 1 is required. For a "
            "graph without features use Graph(None, A)."
        )
    return graph


class _ById:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __getitem__(self, ids: Any) -> Graph:
        single = isinstance(ids, tuple) or not pd.api.types.is_list_like(ids)
        wanted = as_column([ids] if single else as_native(ids))
        if is_mask(values := wanted.infer_objects().to_numpy(), len(self.graph)):
            return self.graph[pd.Series(values, row_names(ids))]
        return self.graph._view(locate(self.graph.ids, wanted, "The selection"), row_names(ids))


_NO_ARRAY = (
    "A Graph cannot be used as a plain array, because its edges would be lost. To preprocess it, "
    "wrap the step: NodeTransformer(step). For the features alone, use graph.features."
)


def _column_names(features: Table | None) -> list[str] | None:
    if isinstance(features, pd.DataFrame) and features.columns.inferred_type == "string":
        return list(features.columns)
    return None


def _as_names(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)
