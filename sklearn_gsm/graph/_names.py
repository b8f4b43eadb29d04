"""Inputs are matched by position. These checks refuse one whose names contradict that."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_NUMBERS = ("integer", "floating")


def row_names(values: Any) -> pd.Index | None:
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def column_labels(table: Any) -> pd.Index | None:
    """The column names of a pandas or Polars frame, whatever their type."""
    return pd.Index(table.columns) if hasattr(table, "columns") else None


def is_plain(index: pd.Index) -> bool:
    """An unnamed 0..n-1 is what pandas gives to rows that have no names."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def may_be_row_numbers(index: pd.Index, n_rows: int) -> bool:
    """Whether it could be a plain index of ``n_rows`` that was shuffled or cut."""
    is_integer = index.name is None and index.inferred_type == "integer"
    return is_integer and index.min() >= 0 and index.max() < n_rows


def is_reordered(given: pd.Index, names: pd.Index) -> bool:
    """Whether ``given`` has the same names in another order."""
    given, names = _comparable(given, names)
    if len(given) != len(names) or given.equals(names):
        return False
    ours, theirs = np.split(pd.factorize(given.append(names), use_na_sentinel=False)[0], 2)
    return not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs))


def check_order(
    given: pd.Index | None,
    namings: Sequence[pd.Index | None],
    what: str,
    fix: str,
    rows: np.ndarray | None = None,
) -> None:
    """Refuse names that belong to the same things as one of the ``namings``, but in other places.

    Things can have several names, such as a node's id and its index in the node table, and
    ``given`` may follow any of them. ``rows`` are the things in view; all by default.
    """
    if given is None or is_plain(given):
        return
    known = [names for names in namings if names is not None]
    # An index that is called like the id column holds ids, whatever else it resembles.
    if given.name is not None:
        known = [names for names in known if names.name == given.name] or known
    elif rows is not None and given.equals(pd.Index(rows)):
        return  # A plain index, cut like the graph.
    views = [names if rows is None else names[rows] for names in known]
    if any(len(view) != len(given) or _are_equal(given, view) for view in views):
        return
    for names, view in zip(known, views, strict=True):
        if is_reordered(given, view) or _names_other_places(given, view, names):
            place = int(np.argmax(np.not_equal(*map(np.asarray, _comparable(given, view)))))
            ours, theirs = (index[[place]].tolist()[0] for index in (given, view))
            raise ValueError(
                f"{what} is matched by position, but its names are in another order: it has "
                f"{ours!r} at position {place}, where {theirs!r} is expected. {fix} If position "
                "is what you mean, pass its values alone, with .to_numpy()."
            )


def check_same_columns(given: pd.Index | None, fitted: Sequence[Any] | None) -> None:
    """scikit-learn compares column names only if they are text. This compares all others."""
    if given is None or fitted is None:
        return
    names = pd.Index(fitted, tupleize_cols=False)
    differ = not (_are_equal(given, names) or is_plain(given) or is_plain(names))
    kinds = {given.inferred_type, names.inferred_type}
    if is_reordered(given, names) or (differ and "string" not in kinds):
        raise ValueError(
            f"X has the columns {given[:8].tolist()}, but fit was given {names[:8].tolist()}, in "
            "that order. Select the fitted columns in the same order: X[fitted_columns]."
        )


def _names_other_places(given: pd.Index, view: pd.Index, names: pd.Index) -> bool:
    """For names that only overlap: they are other rows' names, or the shared ones are shuffled."""
    if may_be_row_numbers(given, len(names)):
        return False
    given, view, names = (index.to_flat_index() for index in (given, view, names))
    is_numeric = {given.inferred_type, names.inferred_type} & set(_NUMBERS)
    if given.isin(names).all():
        return True
    if is_numeric or not view.is_unique:  # Two sets of numbers easily overlap by chance.
        return False
    places = view.get_indexer(given)
    return bool((np.diff(places[places >= 0]) < 0).any())


def _are_equal(first: pd.Index, second: pd.Index) -> bool:
    first, second = _comparable(first, second)
    return first.equals(second)


def _comparable(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """In one type. A CSV file's header is read as text, and the same ids below it as numbers."""
    if first.dtype == second.dtype and first.nlevels == second.nlevels == 1:
        return first, second
    first, second = (index.to_flat_index().astype(object) for index in (first, second))
    kinds = {first.inferred_type, second.inferred_type}
    if "string" in kinds and kinds & set(_NUMBERS):
        return first.astype(str), second.astype(str)
    return first, second
