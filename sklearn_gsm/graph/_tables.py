"""Read a node table and an edge table as ``Graph.from_tables`` is told to."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.graph._edge_table import EdgeTable, read_weights
from sklearn_gsm.graph._ids import append_ids, check_exact, check_ids, ids_in, locate
from sklearn_gsm.utils import as_column, as_frame, is_plain, is_polars, row_names


@dataclass(frozen=True)
class TableLayout:
    """The arguments of ``Graph.from_tables``, kept so that later tables read the same way."""

    id: Hashable
    endpoints: Sequence[Hashable] | None
    features: list[Hashable]
    weight: Hashable | None
    directed: bool
    link_by: dict[str, list[Hashable]] = field(default_factory=dict)
    edge_features: list[Hashable] = field(default_factory=list)
    edge_type: Hashable | None = None
    has_node_table: bool = True

    def check(self, edges: Any) -> None:
        """Refuse arguments that have no table to read."""
        for_edges: list[Any] = [
            self.endpoints,
            self.weight,
            self.edge_type,
            self.edge_features or None,
        ]
        if edges is None and (self.directed or any(each is not None for each in for_edges)):
            raise ValueError(
                "endpoints=, weight=, directed=, edge_features= and edge_type= describe an edge "
                "table, but there is none. Pass it as the second argument, or leave them out."
            )
        if not self.has_node_table and (edges is None or self.features or self.link_by):
            raise ValueError(
                "Without a node table, give an edge table, features=None and no link_by=. Name "
                "the edge table's own columns in edge_features=."
            )
        if edges is None and not (self.features or self.link_by):
            raise ValueError("A Graph needs features, an edge table or link_by=.")

    def read_ids(self, nodes: Any) -> pd.Index:
        """The id column or else the index, which is a RangeIndex if it names nothing."""
        _require_columns(nodes, [] if self.id is None else [self.id], "node")
        _warn_of_total_row(nodes, [*self.features, *chain(*self.link_by.values())])
        if self.id is not None:
            return check_ids(nodes[self.id]).rename(self.id)
        index = row_names(nodes)
        if index is None or is_plain(index):
            return pd.RangeIndex(len(nodes))
        if index.has_duplicates:
            raise ValueError(
                "Without id=, the node table's index names the rows, but it has repeats, such as "
                f"{index[index.duplicated()][:1].tolist()[0]!r}. Name the id column with id=, or "
                "call reset_index(drop=True)."
            )
        return check_ids(index.to_flat_index()).rename(index.name)

    def grow_ids(self, ids: pd.Index, nodes: Any) -> pd.Index:
        """The ids with those of new nodes. If their index names nothing, the numbers go on."""
        if not self.has_node_table:
            raise ValueError(
                "This graph was built without a node table, so pass only edges=. New ids in them "
                "become new nodes."
            )
        new = self.read_ids(nodes)
        if isinstance(new, pd.RangeIndex) and ids.name is None and ids.inferred_type == "integer":
            if isinstance(ids, pd.RangeIndex):
                return pd.RangeIndex(len(ids) + len(new))
            new += ids.max() + 1 if new.isin(ids).any() else 0
        if self.id is None and new.isin(ids).any():
            raise ValueError(
                "Without id=, a frame's index names its rows, but the new rows' index has names "
                f"that are taken, such as {new[new.isin(ids)].tolist()[0]!r}. Give them other "
                "names or, if the index only numbers the rows, call reset_index(drop=True)."
            )
        return append_ids(ids, new)

    def read_features(self, nodes: Any) -> pd.DataFrame | None:
        return _read_columns(nodes, self.features, "node") if self.features else None

    def read_keys(self, nodes: Any) -> dict[str, pd.DataFrame]:
        """The columns of each relation of ``link_by``."""
        keys = {name: _read_columns(nodes, each, "node") for name, each in self.link_by.items()}
        for name, column in (each for table in keys.values() for each in table.items()):
            if is_polars(nodes) and nodes[name].dtype.is_integer() and column.hasnans:
                column = as_column(nodes[name])
                for table in (table for table in keys.values() if name in table):
                    table[name] = column
            check_exact(column, f"The key column {name!r}")
        return keys

    def read_edges(self, edges: Any, ids: pd.Index) -> tuple[EdgeTable, pd.Index]:
        """The edges and the ids, which grow if no node table lists them. Empty rows are skipped."""
        ends = self.endpoints
        if ends is None or isinstance(ends, str) or len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError(
                f"endpoints must name the edge table's two columns, such as ('from', 'to'); "
                f"got {ends!r}."
            )
        extras = [name for name in (self.weight, self.edge_type) if name is not None]
        _require_columns(edges, [*ends, *extras, *self.edge_features], "edge")
        listed = pd.concat([as_column(edges[name]) for name in [*ends, *extras]], axis=1)
        columns = _read_columns(edges, self.edge_features, "edge") if self.edge_features else None
        is_filled = listed.notna().any(axis=1)
        if columns is not None:
            is_filled |= columns.notna().any(axis=1)
            columns = columns[is_filled]
        listed = listed[is_filled]
        named = {f"Edge column {ends[end]!r}": listed.iloc[:, end] for end in (0, 1)}
        if not (self.has_node_table or len(ids) or len(listed)):
            raise ValueError("The edge table has no rows, and there is no node table either.")
        ids = ids if self.has_node_table else ids_in(named, ids)
        sources, targets = (locate(ids, column, source) for source, column in named.items())
        table = EdgeTable(sources, targets, self.directed, columns=columns)
        if self.weight is not None:
            table.weights = read_weights(listed.iloc[:, 2], f"Edge column {self.weight!r}")
        if self.edge_type is not None:
            table.kinds = listed.iloc[:, -1].rename(self.edge_type)
        return table, ids


def as_names(names: Any) -> list[Any]:
    """One name, several or None, as a list."""
    is_single = isinstance(names, str | int)
    return [] if names is None else [names] if is_single else list(names)


def as_relations(link_by: Any) -> dict[str, list[Hashable]]:
    """The columns of each relation that ``link_by`` names."""
    pairs = link_by.items() if isinstance(link_by, Mapping) else ((n, n) for n in as_names(link_by))
    relations = {}
    for name, columns in pairs:
        if not isinstance(name, Hashable) or not as_names(columns):
            raise ValueError(
                "link_by must be a list of column names, or a dict that pools columns, such as "
                f"{{'person': ['director', 'actor']}}; got {link_by!r}. To link rows that agree "
                "in several columns at once, join those into one, as in a + '_' + b."
            )
        relations[str(name)] = list(dict.fromkeys(as_names(columns)))
    return relations


def _warn_of_total_row(nodes: Any, names: list[Hashable]) -> None:
    """A spreadsheet's last row often holds the sums of the others."""
    if not names or len(nodes) < 10:
        return
    last = _read_columns(nodes[-1:], list(dict.fromkeys(names)), "node")
    for name, (total,) in (
        last.select_dtypes(["integer", "floating"]).dropna(axis=1).iloc[:, :5].items()
    ):
        others = as_column(nodes[name])[:-1].astype(float)
        if abs(total) > 2 * others.abs().max() and np.isclose(total, others.sum(), rtol=1e-5):
            warnings.warn(
                f"The node table's last row has the sum of the column {name!r}. If it is a row of "
                "totals, drop it.",
                stacklevel=2,
            )
            return


def _read_columns(table: Any, names: list[Hashable], kind: str) -> pd.DataFrame:
    _require_columns(table, names, kind)
    return as_frame(table[names]).reset_index(drop=True)


def _require_columns(table: Any, names: list[Hashable], kind: str) -> None:
    if not (isinstance(table, pd.DataFrame) or (is_polars(table) and hasattr(table, "shape"))):
        raise TypeError(
            f"The {kind} table must be a pandas or Polars DataFrame, not {type(table).__name__}. "
            "Read a file with pandas.read_csv, and collect() a LazyFrame."
        )
    columns = pd.Index(table.columns)
    if missing := [name for name in names if name not in columns]:
        tidy = {str(name).strip().casefold(): name for name in columns}
        close = get_close_matches(str(missing[0]).casefold(), tidy, 1)
        raise ValueError(
            f"The {kind} table has no column {missing}; it has {columns[:30].tolist()}. "
            + "".join(f"Did you mean {tidy[each]!r}? " for each in close)
            + "Check the spelling, and the separator and header row that the file was read with. "
            "If it is the index, call reset_index()."
        )
    if repeated := [name for name in np.unique(columns[columns.duplicated()]) if name in names]:
        raise ValueError(f"The column names {repeated} are repeated. Rename or drop those columns.")
