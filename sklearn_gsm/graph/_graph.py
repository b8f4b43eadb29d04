"""A table whose rows know their node."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from sklearn_gsm.graph._adjacency import check_adjacency
from sklearn_gsm.graph._converters import networkx_columns, networkx_edges, pyg_edges
from sklearn_gsm.graph._description import describe_graph
from sklearn_gsm.graph._edge_table import EdgeTable
from sklearn_gsm.graph._growth import align_columns, grow_by_matrices, grow_by_tables
from sklearn_gsm.graph._ids import check_ids, locate
from sklearn_gsm.graph._tables import TableLayout, as_names, as_relations
from sklearn_gsm.utils import (
    PickledByPublicName,
    Table,
    adding_to_cache,
    as_column,
    as_native,
    as_table,
    check_order,
    column_labels,
    from_plain,
    is_mask,
    is_plain,
    may_be_row_numbers,
    n_bytes,
    row_names,
    to_plain,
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
        The edges of all nodes, also in a view, and of all kinds. Links by a key are not listed.
    key_columns : dict of DataFrame
        The columns of each relation that ``link_by`` has named, for all nodes.
    edge_features : DataFrame or None
        The columns of the edges.
    edge_types : Series or None
        The kind of each edge.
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
    # The edges one by one, if they have kinds or columns. It is for this library's own use.
    edge_table: EdgeTable | None = None
    key_columns: Mapping[str, pd.DataFrame] = {}

    def __init__(self, X: Any, adjacency: Any = None, *, ids: Any = None) -> None:
        if isinstance(X, Graph):
            raise TypeError("X is a Graph already. For other edges use Graph(X.features, A).")
        if X is None and adjacency is None:
            raise ValueError("A Graph needs features, an adjacency or both.")
        self._set_up(X, adjacency, ids)

    def _set_up(self, X: Any, adjacency: Any, ids: Any) -> None:
        self.features = None if X is None else as_table(X)
        self.feature_names = _column_names(self.features)
        n_rows = None if self.features is None else self.features.shape[0]
        self.adjacency = None if adjacency is None else check_adjacency(adjacency, n_rows)
        whole = self.adjacency if self.features is None else self.features
        self.rows = np.arange(len(ids) if whole is None else whole.shape[0])
        self.node_ids = pd.RangeIndex(len(self.rows)) if ids is None else check_ids(ids)
        self.node_ids = self.node_ids.rename(getattr(ids, "name", None))
        if len(self.node_ids) != len(self.rows):
            raise ValueError(f"Got {len(self.node_ids)} ids for {len(self.rows)} nodes.")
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
        nodes: Any = None,
        edges: Any = None,
        *,
        id: Hashable = None,
        endpoints: Sequence[Hashable] | None = None,
        features: Sequence[Hashable] | None,
        weight: Hashable | None = None,
        directed: bool = False,
        link_by: Sequence[Hashable] | Mapping[Hashable, Any] | None = None,
        edge_features: Sequence[Hashable] | None = None,
        edge_type: Hashable | None = None,
    ) -> Self:
        """Build a graph from a table whose rows share keys, from an edge table, or from both.

        Parameters
        ----------
        nodes : pandas or Polars DataFrame or None, default=None
            One row a node; they keep their order. With None, the nodes are the ids in the edge
            table, in sorted order.
        edges : pandas or Polars DataFrame or None, default=None
            One row an edge. The same pair of nodes may have many.
        id : column name or None, default=None
            The node table's id column. By default the frame's index names the rows.
        endpoints : pair of column names
            The edge table's columns with the ids that an edge leads from and to.
        features : list of column names, or None
            The node columns to learn from. Leave the label out. None or ``[]`` for no features.
        weight : column name or None, default=None
            The edge table's weights; those of repeated rows add up. Without weights an edge
            counts once, however often it is listed.
        directed : bool, default=False
            If False, an edge may be listed in either direction or in both.
        link_by : list of column names, dict or None, default=None
            Rows that share a value in one of these node columns are neighbours. Each name is one
            relation. A dict pools columns, as in ``{"person": ["director", "actor"]}``. A cell may
            hold a list, or text such as ``"a|b"``, and a gap links nothing.
        edge_features : list of column names or None, default=None
            The edge columns to learn from: numbers of any sign, dates or categories, with gaps.
        edge_type : column name or None, default=None
            The edge column that tells kinds of edges apart. Each of its values is one relation.
        """
        layout = TableLayout(
            id,
            endpoints,
            as_names(features),
            weight,
            directed,
            as_relations(link_by),
            as_names(edge_features),
            edge_type,
            has_node_table=nodes is not None,
        )
        layout.check(edges)
        ids = pd.Index([], dtype=object) if nodes is None else layout.read_ids(nodes)
        table, keys, listed = layout.read_features(nodes), layout.read_keys(nodes), None
        if edges is not None:
            listed, ids = layout.read_edges(edges, ids)
        graph = cls._from_edges(table, listed, ids)
        graph.key_columns, graph._layout = keys, asdict(layout)
        graph._endpoint_counts = None if listed is None else listed.endpoint_counts(len(ids))
        graph._indexes = [nodes.index] if isinstance(nodes, pd.DataFrame) else []
        return graph

    @classmethod
    def _from_edges(cls, features: Any, edges: EdgeTable | None, ids: pd.Index) -> Self:
        graph = cls.__new__(cls)
        graph._set_up(
            features, None if edges is None else edges.without_mirrors().adjacency(ids), ids
        )
        graph.edge_table = None if edges is None or edges.is_plain else edges
        if isinstance(ids, pd.RangeIndex):
            graph.node_ids = ids
        return graph

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        features: Sequence[str] | None = None,
        weight: str | None = "weight",
        edge_features: Sequence[str] | None = None,
        edge_type: str | None = None,
    ) -> Self:
        """Convert a NetworkX graph; its nodes become the ids.

        ``features`` lists the node attributes to learn from; one that holds a vector gives a
        column for each entry. ``weight`` names the edge attribute with the weights, and an edge
        without it weighs 1. Without weights, the parallel edges of a multigraph count once.
        ``edge_features`` and ``edge_type`` name edge attributes, and are as in ``from_tables``.
        """
        table = networkx_columns(list(graph.nodes.values()), as_names(features), "node")
        edges = networkx_edges(graph, weight, as_names(edge_features), edge_type)
        return cls._from_edges(table, edges, check_ids(list(graph)))

    @classmethod
    def from_pyg(
        cls,
        data: Any,
        *,
        weight: str | None = "auto",
        edge_features: Sequence[str] | None = None,
        edge_type: str | None = None,
    ) -> Self:
        """Convert a PyTorch Geometric ``Data``: its ``x``, its ``edge_index`` and its weights.

        Messages keep their flow, so the edge ``source -> target`` is ``adjacency[target, source]``.

        ``weight`` names the attribute with one number for each edge. "auto" takes the first that
        exists of ``edge_weight``, ``weight`` and ``edge_attr``, and None takes none. Without
        weights, a repeated edge counts once. ``edge_features`` and ``edge_type`` name attributes
        with a row or a value for each edge, such as "edge_attr", and are as in ``from_tables``.
        """
        edges = pyg_edges(data, weight, as_names(edge_features), edge_type)
        return cls._from_edges(data.x, edges, pd.RangeIndex(data.num_nodes))

    @adding_to_cache(False)
    def add_nodes(self, nodes: Any = None, edges: Any = None, *, ids: Any = None) -> Graph:
        """Return a new, whole graph with more nodes after the present ones, more edges, or both.

        Parameters
        ----------
        nodes : table, int or None, default=None
            The new rows, or their number for a graph without features. For a graph from
            ``from_tables``, a table with the same columns; its keys may be known or new.
        edges : table, matrix or None, default=None
            For a graph from ``from_tables``, the new rows of the edge table. If it had no node
            table, new ids in them become new nodes. Otherwise the new rows of the adjacency, of
            shape (new, old) or (new, old + new), which are mirrored if the graph is undirected;
            or a square matrix that is the whole grown adjacency.
        ids : sequence or None, default=None
            The new nodes' ids, unless a table holds them; the next row numbers by default.
        """
        if nodes is None and edges is None:
            raise ValueError("There is nothing to add. Pass nodes, edges=, or both.")
        if edges is not None and self.adjacency is None:
            raise ValueError("This graph has no edges, so its new nodes can have none.")
        index = row_names(nodes)
        indexes = [] if index is None else [old.append(index) for old in self._indexes]
        if self._layout is None:
            grown = grow_by_matrices(self, nodes, edges, ids, indexes)
        else:
            grown = grow_by_tables(self, nodes, edges, TableLayout(**self._layout))
        grown.node_ids = grown.node_ids.rename(self.node_ids.name)
        grown.feature_names, grown.label_sources = self.feature_names, self.label_sources
        grown._layout = self._layout
        grown._indexes = self._indexes if grown.n_nodes == self.n_nodes else indexes
        return grown

    def _aligned(self, new: Table, whose: str) -> Table:
        labels = (
            column_labels(self.features)
            if self.feature_names is None
            else pd.Index(self.feature_names)
        )
        return align_columns(new, labels, self.shape[1], whose)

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
        return len(self.node_ids)

    @property
    def edge_features(self) -> pd.DataFrame | None:
        """The columns of the edges, if they have any."""
        return None if self.edge_table is None else self.edge_table.columns

    @property
    def edge_types(self) -> pd.Series | None:
        """The kind of each edge, if they have kinds."""
        return None if self.edge_table is None else self.edge_table.kinds

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows in view, and of feature columns."""
        return len(self.rows), 0 if self.features is None else self.features.shape[1]

    @property
    def ids(self) -> pd.Index:
        """The ids of the rows in view."""
        return self.node_ids[self.rows]

    @property
    def loc(self) -> _ById:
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
        tables = self.features, self.adjacency, self.rows, *self.key_columns.values()
        return sum(map(n_bytes, tables)) + self.edge_table.__sizeof__()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"edge_table": to_plain(self.edge_table)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, edge_table=from_plain(state.get("edge_table")))

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_NO_ARRAY)

    @adding_to_cache(False)
    def __repr__(self) -> str:
        return describe_graph(self)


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
