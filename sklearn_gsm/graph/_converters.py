"""The features and edges of NetworkX and PyTorch Geometric graphs."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.graph._edge_table import EdgeTable, read_weights
from sklearn_gsm.utils import as_native

# Where PyTorch Geometric and its converters keep edge weights, in the order that they are tried.
_PYG_WEIGHTS = ("edge_weight", "weight", "edge_attr")
_PYG_FIX = (
    "Name the attribute with the weights, as in weight='edge_attr', or pass weight=None. For "
    "columns or kinds of edges, use edge_features= or edge_type=."
)


def networkx_columns(
    attributes: Sequence[dict[Any, Any]], names: Sequence[Hashable], owner: str
) -> pd.DataFrame | None:
    """A column for each name, or for each entry of a vector. ``owner`` is "node" or "edge"."""
    columns = []
    for name in names:
        values: list[Any] = [each.get(name) for each in attributes]
        filled = (value for value in values if np.size(value))
        if all(value is None for value in values):
            raise ValueError(f"No {owner} has the attribute {name!r}. Check its spelling.")
        # A list of words is a list column, and a list of numbers a vector.
        if any(np.ndim(each) and np.asarray(each).dtype.kind in "biuf" for each in filled):
            vectors: list[Any] = [[] if value is None else np.asarray(value) for value in values]
            columns.append(pd.DataFrame(map(list, vectors)).add_prefix(f"{name}_"))
        else:
            columns.append(pd.DataFrame({name: values}))
    return pd.concat(columns, axis=1) if columns else None


def networkx_edges(
    graph: Any, weight: str | None, features: Sequence[str], kind: str | None
) -> EdgeTable:
    rows = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(rows[a], rows[b]) for a, b, _ in edges], dtype=np.int64).reshape(-1, 2)
    weight = None if weight in features else weight
    attributes, weights = {name for _, _, values in edges for name in values}, None
    if weight in attributes:
        given = (values.get(weight, 1) for _, _, values in edges)
        column = pd.Series([float(w) if hasattr(w, "__float__") else w for w in given])
        weights = read_weights(column, f"The edge attribute {weight!r}")
    elif edges and weight is not None and _is_misspelt(weight, attributes):
        raise ValueError(
            f"No edge has the attribute {weight!r}; they have {sorted(map(str, attributes))}. "
            "Name the one that holds the weights, or pass weight=None for none."
        )
    by_edge = [values for _, _, values in edges]
    kinds = networkx_columns(by_edge, [] if kind is None else [kind], "edge")
    return EdgeTable(
        ends[:, 0],
        ends[:, 1],
        graph.is_directed(),
        weights,
        None if kinds is None else kinds.iloc[:, 0],
        networkx_columns(by_edge, features, "edge"),
    )


def _is_misspelt(weight: str, attributes: set[Any]) -> bool:
    """Only the default name may be absent, and not if it is there in another spelling."""
    return weight != "weight" or weight in {str(name).strip().casefold() for name in attributes}


def pyg_edges(
    data: Any, weight: str | None, features: Sequence[str], kind: str | None
) -> EdgeTable:
    if getattr(data, "edge_index", None) is None:
        raise ValueError(
            "from_pyg needs a Data object with an edge_index. Convert a HeteroData with "
            "to_homogeneous(), or pass a matrix to Graph(X, adjacency)."
        )
    sources, targets = as_native(data.edge_index)
    if weight == "auto":
        weight = _find_pyg_weights(data, [*features, kind])
    weights = None if weight is None else _pyg_weights(data, weight)
    kinds = None if kind is None else _pyg_columns(data, kind).iloc[:, 0]
    columns = pd.concat([_pyg_columns(data, n) for n in features], axis=1) if features else None
    return EdgeTable(targets, sources, True, weights, kinds, columns)


def _pyg_columns(data: Any, name: str) -> pd.DataFrame:
    if name not in data:
        raise ValueError(f"The graph has no attribute {name!r}; it has {data.keys()}.")
    values, n_edges = np.asarray(as_native(data[name])), data.edge_index.shape[1]
    if values.shape[:1] != (n_edges,) or values.ndim > 2:
        raise ValueError(
            f"data.{name} has shape {values.shape}, but needs a value or a row for each of the "
            f"{n_edges} edges."
        )
    columns = pd.DataFrame(values)
    return columns.set_axis([name], axis=1) if values.ndim == 1 else columns.add_prefix(f"{name}_")


def _find_pyg_weights(data: Any, taken: Sequence[str | None]) -> str | None:
    n_edges = data.edge_index.shape[1]
    for name in (name for name in _PYG_WEIGHTS if name in data and name not in taken):
        values = np.asarray(as_native(data[name]))
        if name == "weight" and values.shape[:1] != (n_edges,):
            continue  # Nodes and whole graphs can have a "weight" too.
        if name == "weight" and n_edges == data.num_nodes:
            raise ValueError(f"data.weight could belong to the nodes or to the edges. {_PYG_FIX}")
        if name == "edge_attr" and values.dtype.kind in "biu" and not values.all():
            raise ValueError(
                "data.edge_attr holds whole numbers with zeros among them, which may be kinds of "
                f"edges. As weights, the zeros would remove their edges. {_PYG_FIX}"
            )
        return name
    return None


def _pyg_weights(data: Any, name: str) -> np.ndarray:
    if name not in data:
        raise ValueError(f"The graph has no attribute {name!r}; it has {data.keys()}. {_PYG_FIX}")
    values, n_edges = np.asarray(as_native(data[name])), data.edge_index.shape[1]
    if values.shape not in [(n_edges,), (n_edges, 1)]:
        raise ValueError(
            f"data.{name} has shape {values.shape}, but weights are one number for each of the "
            f"{n_edges} edges. {_PYG_FIX}"
        )
    return read_weights(pd.Series(values.ravel()), f"data.{name}")
