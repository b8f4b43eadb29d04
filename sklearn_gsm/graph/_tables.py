"""Match the rows of a node table and an edge table by id."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.utils import as_column, as_frame, is_polars


@dataclass(frozen=True)
class TableLayout:
    """The arguments of ``Graph.from_tables``, kept so that later tables read the same way."""

    id: Hashable
    endpoints: Sequence[Hashable]
    features: Sequence[Hashable] | None
    weight: Hashable | None
    directed: bool

    def read_nodes(self, nodes: Any) -> tuple[pd.Index, pd.DataFrame | None]:
        """The ids and the feature columns."""
        names = [] if self.features is None else list(self.features)
        _require_columns(nodes, [self.id, *names], "node")
        ids = check_ids(nodes[self.id]).rename(self.id)
        return ids, as_frame(nodes[names]).reset_index(drop=True) if names else None

    def read_edges(self, edges: Any, ids: pd.Index) -> tuple[sparse.csr_array, np.ndarray]:
        """The adjacency in the order of ``ids``, and how often each node is in either column.

        Rows that are wholly empty are skipped.
        """
        ends = self.endpoints
        if isinstance(ends, str) or len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError(
                f"endpoints must name the edge table's two columns, such as ('from', 'to'); "
                f"got {self.endpoints!r}."
            )
        names = [*self.endpoints, *([] if self.weight is None else [self.weight])]
        _require_columns(edges, names, "edge")
        columns = pd.concat([as_column(edges[name]) for name in names], axis=1).dropna(how="all")
        sources, targets = (
            locate(ids, columns.iloc[:, end], f"Edge column {names[end]!r}") for end in (0, 1)
        )
        weights = (
            None
            if self.weight is None
            else read_weights(columns.iloc[:, 2], f"Edge column {self.weight!r}")
        )
        counts = np.array([np.bincount(rows, minlength=len(ids)) for rows in (sources, targets)])
        return edges_to_adjacency(sources, targets, weights, ids, self.directed), counts


def edges_to_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    ids: pd.Index,
    directed: bool,
) -> sparse.csr_array:
    """Without weights, an edge counts once however often it is listed; weights add up."""
    values = np.ones(len(sources), dtype=bool) if weights is None else weights
    listed = sparse.csr_array((values, (sources, targets)), shape=(len(ids), len(ids)))
    if directed:
        return listed
    lower, upper = listed.minimum(listed.T), listed.maximum(listed.T)
    if weights is not None and lower.nnz:
        rows, columns = lower.nonzero()
        differs = ~np.isclose(lower[rows, columns], upper[rows, columns], atol=0)
        if differs.any():
            one, other = ids[[rows[differs][0], columns[differs][0]]].tolist()
            raise ValueError(
                f"The edge between {one!r} and {other!r} is listed both ways with different "
                "weights. Pass directed=True, or combine the two into one row."
            )
    return upper


def check_ids(values: Any) -> pd.Index:
    """Node ids as an index: none missing, none repeated."""
    ids = _as_index(values, "The node id column")
    if ids.has_duplicates:
        raise ValueError(
            f"Node ids must be unique, but these are repeated: "
            f"{_first_few(ids[ids.duplicated()])}. Keep one row for each node."
        )
    return ids


def locate(ids: pd.Index, wanted: Any, source: str) -> np.ndarray:
    """The position in ``ids`` of each wanted id. ``source`` names them in errors."""
    wanted = _as_index(wanted, source)
    # Between integer types pandas would compare as floats, which confuses ids above 2**53.
    known = ids if ids.dtype == wanted.dtype else ids.astype(object)
    positions = known.get_indexer(wanted if known is ids else wanted.astype(object))
    if (positions >= 0).all():
        return positions
    unknown = wanted[positions < 0]
    check_same_kind(ids, unknown, source)
    fix = "Add those nodes or drop those rows."
    if _kind(unknown) == "text" and _tidied(unknown).isin(_tidied(ids)).any():
        fix = "Some differ from a node's id only in spaces or letter case: spell them alike."
    raise ValueError(f"{source} has unknown ids, which no node has: {_first_few(unknown)}. {fix}")


def check_same_kind(ids: pd.Index, others: pd.Index, source: str) -> None:
    if {_kind(ids), _kind(others)} == {"text", "numbers"}:
        raise ValueError(
            f"{source} holds ids as {_kind(others)} ({_first_few(others)}), but the nodes have "
            f"ids as {_kind(ids)} ({_first_few(ids)}). Convert one side with astype."
        )


def _as_index(values: Any, source: str) -> pd.Index:
    column = as_column(values)
    if column.isna().any():
        raise ValueError(
            f"{source} has {column.isna().sum()} missing id(s), first in row "
            f"{column.isna().argmax()}. Fill them in or drop those rows."
        )
    if column.dtype.kind == "f" and len(column):
        exact_up_to = 2 ** (np.finfo(column.to_numpy().dtype).nmant + 1)
        if column.abs().max() >= exact_up_to:
            raise ValueError(
                f"{source} holds ids as floats that are too large to be exact, such as "
                f"{column.abs().max():.0f}. Read the column as integers or as text."
            )
    return pd.Index(column.to_numpy(), tupleize_cols=False).infer_objects()


def read_weights(column: pd.Series, source: str) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"{source} has the weight {column[bad].tolist()[0]!r} in row "
            f"{column.index[bad][0]}. Weights must be finite numbers and not negative."
        )
    return weights


def _require_columns(table: Any, names: list[Hashable], kind: str) -> None:
    if not (isinstance(table, pd.DataFrame) or (is_polars(table) and hasattr(table, "shape"))):
        raise TypeError(
            f"The {kind} table must be a pandas or Polars DataFrame, not {type(table).__name__}. "
            "Read a file with pandas.read_csv, and collect() a LazyFrame."
        )
    if missing := [name for name in names if name not in list(table.columns)]:
        raise ValueError(
            f"The {kind} table has no column {missing}; it has {list(table.columns)[:30]}. "
            "Check the spelling, and the separator and header row that the file was read with. "
            "If it is the index, call reset_index()."
        )


def _kind(ids: pd.Index) -> str:
    kinds = {"string": "text", "integer": "numbers", "floating": "numbers"}
    return kinds.get(ids.inferred_type, "other")


def _tidied(ids: pd.Index) -> pd.Index:
    return ids.astype(str).str.strip().str.casefold()


def _first_few(ids: pd.Index) -> str:
    distinct = ids.unique()
    shown = ", ".join(map(repr, distinct[:5].tolist()))
    return shown + (f" and {len(distinct) - 5} more" if len(distinct) > 5 else "")
