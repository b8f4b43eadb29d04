"""Node ids: check them, and find the rows that they name."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.utils import as_column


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


def ids_in(columns: dict[str, pd.Series], known: pd.Index) -> pd.Index:
    """The ``known`` ids, followed in sorted order by the others in these named columns."""
    for source, column in columns.items():
        found = _as_index(column, source).unique()
        if found.dtype.kind == "f" and (found % 1 == 0).all():  # Empty rows made them floats.
            found = found.astype(np.int64)
        columns = columns | {source: found}
    (_, first), (source, second) = columns.items()
    check_same_kind(first, second, source)
    check_same_kind(known, second, source)
    listed = reduce(pd.Index.append, (each.astype(object) for each in (known, first, second)))
    new = listed.unique()[len(known) :].infer_objects()
    new = new if _kind(new) == "other" else new.sort_values()
    ids = known.astype(object).append(new.astype(object)).infer_objects()
    if _kind(ids) == "text" and (is_alike := _tidied(ids).duplicated(keep=False)).any():
        raise ValueError(
            "Some ids in the edge table differ only in spaces or letter case: "
            f"{_first_few(ids[is_alike][_tidied(ids[is_alike]).argsort()])}. Spell them alike. If "
            "they are different nodes, list all ids in a node table."
        )
    return ids


def append_ids(old: pd.Index, new: pd.Index) -> pd.Index:
    """The ids of a grown graph."""
    check_same_kind(old, new, "The new nodes' id column")
    return check_ids(old.astype(object).append(new.astype(object)))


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
    check_exact(column, source)
    return pd.Index(column.to_numpy(), tupleize_cols=False).infer_objects()


def check_exact(column: pd.Series, source: str) -> None:
    """Refuse floats in which different ids may have become equal."""
    if column.dtype.kind == "f" and column.count():
        exact_up_to = 2 ** (np.finfo(column.dropna().to_numpy().dtype).nmant + 1)
        if column.abs().max() >= exact_up_to:
            raise ValueError(
                f"{source} holds ids as floats that are too large to be exact, such as "
                f"{column.abs().max():.0f}. Read the column as integers or as text."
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
