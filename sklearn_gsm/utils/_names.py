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
    if len(given) != len(names) or _are_equal(given, names):
        return False
    ours, theirs = _codes(given, names)
    return not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs))


def check_order(
    given: pd.Index | None,
    namings: Sequence[pd.Index | None],
    what: str,
    fix: str | Sequence[str],
    rows: np.ndarray | None = None,
    *,
    among: np.ndarray | None = None,
    plain_counts: bool = False,
) -> None:
    """Refuse names that belong to the same things as one of the ``namings``, but in other places.

    Parameters
    ----------
    given : Index or None
        The input's names.
    namings : list of Index or None
        Things can have several names, such as a node's id and its index in the node table, and
        ``given`` may follow any of them.
    what, fix : str
        For the message. ``fix`` can be a list with an entry for each naming.
    rows : ndarray or None
        The things in view; all by default.
    among : ndarray or None
        The things from which a splitter has taken both ``rows`` and the input.
    plain_counts : bool
        Whether an unnamed 0..n-1 counts as names too.
    """
    if given is None or (is_plain(given) and not plain_counts):
        return
    fixes = [fix] * len(namings) if isinstance(fix, str) else fix
    known = [(names, fix) for names, fix in zip(namings, fixes, strict=True) if names is not None]
    # An index that is called like the id column holds ids, whatever else it resembles.
    if given.name is not None:
        known = [pair for pair in known if pair[0].name == given.name] or known
    views = [names if rows is None else names[rows] for names, _ in known]
    if any(len(view) != len(given) or _are_equal(given, view) for view in views):
        return
    faults = [
        (view, fix)
        for (names, fix), view in zip(known, views, strict=True)
        if is_reordered(given, view) or _names_other_places(given, view, names, among)
    ]
    if faults:
        view = faults[0][0]
        place = int(np.argmax(np.not_equal(*_codes(given, view))))
        ours, theirs = (index[[place]].tolist()[0] for index in (given, view))
        raise ValueError(
            f"{what} is matched by position, but its names are in another order: it has "
            f"{ours!r} at position {place}, where {theirs!r} is expected. "
            f"{' '.join(dict.fromkeys(fix for _, fix in faults))} If it is in the right order "
            "already, pass its values alone, with .to_numpy()."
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


def _names_other_places(
    given: pd.Index, view: pd.Index, names: pd.Index, among: np.ndarray | None
) -> bool:
    """For names that only overlap: they are other rows' names, or the shared ones are shuffled."""
    if may_be_row_numbers(given, len(names)):
        # Small numbers are anyone's. They are these rows' names only if the two were cut together.
        return among is not None and bool(given.isin(names.to_flat_index()[among]).all())
    given, view, names = (index.to_flat_index() for index in (given, view, names))
    is_numeric = {given.inferred_type, names.inferred_type} & set(_NUMBERS)
    if given.isin(names).all():
        return True
    if is_numeric or not view.is_unique:  # Two sets of numbers easily overlap by chance.
        return False
    places = view.get_indexer(given)
    return bool((np.diff(places[places >= 0]) < 0).any())


def _codes(first: pd.Index, second: pd.Index) -> list[np.ndarray]:
    """Two indexes of one length as numbers, which are equal where the names are."""
    first, second = _comparable(first, second)
    return np.split(pd.factorize(first.append(second), use_na_sentinel=False)[0], 2)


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
