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
from sklearn_gsm.graph._arrays import Table, as_table, from_tensor, n_bytes, stack_rows
from sklearn_gsm.graph._cache import adding_to_cache
from sklearn_gsm.graph._tables import TableLayout, check_ids, check_order, check_same_kind, locate


class Graph:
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
        The nodes whose labels a ``NodeTransformer`` has just used to make the features.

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
        if len(self.node_ids) != self.n_nodes:
            raise ValueError(f"Got {len(self.node_ids)} ids for {self.n_nodes} nodes.")
        self.label_sources = self.rows[:0]
        self._layout: dict[str, Any] | None = None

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
        graph = cls(table, layout.read_edges(edges, ids), ids=ids)
        graph._layout = asdict(layout)
        return graph

    @classmethod
    def from_networkx(
        cls, graph: Any, *, features: Sequence[str] | None = None, weight: str | None = "weight"
    ) -> Self:
        """Convert a NetworkX graph; its nodes become the ids.

        ``features`` lists the node attributes to learn from; one that holds a vector gives a
        column for each entry. An edge without the attribute ``weight`` weighs 1.
        """
        import networkx

        columns = []
        for name in _as_names(features):
            values = [value for _, value in graph.nodes(data=name)]
            if all(value is None for value in values):
                raise ValueError(f"No node has the attribute {name!r}. Check its spelling.")
            if any(np.ndim(value) for value in values):
                vectors: list[Any] = [
                    [] if value is None else np.asarray(value) for value in values
                ]
                columns.append(pd.DataFrame(map(list, vectors)).add_prefix(f"{name}_"))
            else:
                columns.append(pd.DataFrame({name: values}))
        adjacency = networkx.to_scipy_sparse_array(graph, weight=weight, dtype=float)
        return cls(pd.concat(columns, axis=1) if columns else None, adjacency, ids=list(graph))

    @classmethod
    def from_pyg(cls, data: Any) -> Self:
        """Convert a PyTorch Geometric ``Data``: its ``x``, ``edge_index`` and ``edge_weight``.

        Messages keep their flow, so the edge ``source -> target`` is ``adjacency[target, source]``.
        """
        if getattr(data, "edge_index", None) is None:
            raise ValueError(
                "from_pyg needs a Data object with an edge_index. Convert a HeteroData with "
                "to_homogeneous(), or pass a matrix to Graph(X, adjacency)."
            )
        sources, targets = from_tensor(data.edge_index)
        weights = np.ones(len(sources)) if data.edge_weight is None else data.edge_weight
        entries = (from_tensor(weights).ravel(), (targets, sources))
        return cls(data.x, sparse.coo_array(entries, shape=(data.num_nodes, data.num_nodes)))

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
        if layout is not None:
            ids, nodes = layout.read_nodes(nodes)
        features = self.features
        if features is not None:
            features = stack_rows(features, self._aligned(as_table(nodes), "The new nodes"))
        if ids is None:
            if not self.node_ids.equals(pd.RangeIndex(self.n_nodes)):
                raise ValueError("This graph's nodes have ids, so pass ids= for the new ones.")
            size = self.n_nodes + nodes if features is None else features.shape[0]
            ids = pd.RangeIndex(self.n_nodes, size)
        ids = check_ids(ids)
        check_same_kind(self.node_ids, ids, "The new nodes' id column")
        all_ids = check_ids(self.node_ids.astype(object).append(ids.astype(object)))
        grown = Graph(features, self._adjacency_with(edges, all_ids, layout), ids=all_ids)
        grown.feature_names, grown._layout = self.feature_names, self._layout
        return grown

    def _aligned(self, new: Table, whose: str) -> Table:
        """With this graph's columns, in their order."""
        names = _column_names(new)
        if names and self.feature_names and set(names) == set(self.feature_names):
            return new if names == self.feature_names else pd.DataFrame(new)[self.feature_names]
        if (names and self.feature_names) or new.shape[1] != self.shape[1]:
            raise ValueError(
                f"{whose} have the columns {names or new.shape[1]}, but the others have "
                f"{self.feature_names or self.shape[1]}. Give them the same columns."
            )
        return new

    def _adjacency_with(
        self, edges: Any, ids: pd.Index, layout: TableLayout | None
    ) -> sparse.csr_array | None:
        if self.adjacency is None:
            if edges is not None:
                raise ValueError("This graph has no edges, so its new nodes can have none.")
            return None
        n_old, size = self.n_nodes, len(ids)
        old = self.adjacency.copy()
        old.resize((size, size))
        if edges is None:
            return old
        if layout is not None:
            new = layout.read_edges(edges, ids)
            return old.maximum(new) if layout.weight is None else old + new
        block = sparse.coo_array(from_tensor(edges))
        if block.shape == (size, size):
            return block
        if block.shape not in [(size - n_old, n_old), (size - n_old, size)]:
            raise ValueError(
                f"edges has shape {block.shape}, but {size - n_old} new nodes need "
                f"({size - n_old}, {n_old}), ({size - n_old}, {size}) or ({size}, {size})."
            )
        entries = (block.data, (block.row + n_old, block.col))
        new = check_adjacency(sparse.coo_array(entries, shape=(size, size)))
        return old + (new if is_directed(self.adjacency) else new.maximum(new.T))

    def with_features(self, X: Any, names: Sequence[str] | None = None) -> Self:
        """The same view of the same nodes and edges, with other features for all nodes."""
        features = as_table(X)
        if features.shape[0] != self.n_nodes:
            raise ValueError(f"Got {features.shape[0]} rows of features for {self.n_nodes} nodes.")
        graph = copy.copy(self)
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
        if isinstance(key, tuple) and len(key) == 2:
            key, columns = key
            if columns is not ... and not (isinstance(columns, slice) and columns == slice(None)):
                raise TypeError(_NO_ARRAY)
        if isinstance(key, pd.Series) and key.dtype.kind == "b":
            check_order(key, self.ids, "The mask")
        if not isinstance(key, slice):
            key = np.atleast_1d(from_tensor(key))
            if key.ndim > 1 or (key.size and key.dtype.kind not in "biu"):
                raise TypeError(
                    "Select rows by position, slice or boolean mask; by id, with graph.loc[ids]."
                )
            key = key if key.size else key.astype(int)
            if key.dtype != bool and len(key) == len(self) > 2 and np.isin(key, (0, 1)).all():
                key = key.astype(bool)  # A 0/1 mask, as label_mask takes it.
        view = copy.copy(self)
        view.rows = self.rows[key]
        return view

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


class _ById:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __getitem__(self, ids: Any) -> Graph:
        if getattr(getattr(ids, "dtype", None), "kind", None) == "b":
            return self.graph[ids]
        single = isinstance(ids, tuple) or not pd.api.types.is_list_like(ids)
        wanted = [ids] if single else from_tensor(ids)
        view = copy.copy(self.graph)
        view.rows = view.rows[locate(view.ids, wanted, "The selection")]
        return view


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
