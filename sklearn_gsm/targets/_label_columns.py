"""The label among the features: a column that gives y where y is known, and is blank elsewhere."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import hypergeom

from sklearn_gsm.preprocessing import find_gaps
from sklearn_gsm.utils import Table, column_name, draw_rows, take_rows, to_dense, with_tuples

_N_CHECKED, _N_SCREENED, _N_OUTPUTS = 1000, 100, 20
# A few labels may have been corrected, or added, since the column was copied.
_AGREEMENT = 0.95
# A column in another code than y must repeat its values, or any ids would seem to decide y.
_MIN_ROWS_PER_VALUE = 5
_UNLIKELY = 1e-3
_PLACEHOLDERS = ["-", "?", "-1", "-1.0", "missing", "n/a", "na", "nan", "none", "unknown"]


def refuse_label_columns(
    table: Any,
    rows: np.ndarray,
    labels: np.ndarray,
    names: np.ndarray,
    is_read: Callable[[int, int], bool] = lambda position, blank_row: True,
) -> None:
    """``labels`` are those of the table's ``rows``, with a column for each of ``names`` if 2-D.

    A column that is not read does no harm.
    """
    if table is None or not len(rows):
        return
    if isinstance(table, pd.DataFrame) and (table.dtypes == np.dtype(object)).any():
        table = pd.concat([with_tuples(column) for _, column in table.items()], axis=1)
    outputs = [labels]
    if labels.ndim == 2:  # Of many, those are checked first that have an equal column or vary most.
        frame = pd.DataFrame(labels[some := draw_rows(len(rows), _N_CHECKED)])
        is_copied = pd.Index(names).isin(getattr(table, "columns", []))
        if len(names) > _N_OUTPUTS and not sparse.issparse(table):
            columns = pd.DataFrame(take_rows(table, rows[some])).select_dtypes(["number", "bool"])
            keys = {each.tobytes() for each in columns.to_numpy(float, na_value=np.nan).T}
            is_copied |= [
                pd.to_numeric(each, errors="coerce").to_numpy(float).tobytes() in keys
                for _, each in frame.items()
            ]
        n_commonest = frame.eq(frame.mode().iloc[0]).sum()
        outputs = list(labels.T[np.lexsort((n_commonest, ~is_copied))[:_N_OUTPUTS]])
    varying = (each for each in outputs if len(pd.unique(each)) > 1)
    for position, blank_row in chain(*(_find_label_columns(table, rows, y) for y in varying)):
        if is_read(position, blank_row):
            raise ValueError(
                f"Column {column_name(table, position)} is the label, or was made from it: it "
                "gives y on the labelled rows, and is blank or zero on rows without a label. A "
                "model would learn to read it, and then fail where it is needed. Leave it out of "
                "the features and the keys."
            )


def _find_label_columns(
    table: Table, rows: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Each such column, with a row in which it is blank."""
    is_other = np.ones(table.shape[0], dtype=bool)
    is_other[rows] = False
    all_others, picked = np.flatnonzero(is_other), draw_rows(len(rows), _N_CHECKED)
    others = all_others[draw_rows(len(all_others), _N_CHECKED)]
    if not len(others):
        return
    rows, labels = rows[picked], labels[picked]
    is_quantity = _is_quantity(labels)
    classes = pd.factorize(labels, sort=is_quantity)[0]
    flags: dict[int, tuple[int, np.ndarray]] = {}
    for position in _suspects(table, rows, classes, others, is_quantity):
        values, elsewhere = (_column(table, part, position) for part in (rows, others))
        is_equal = np.mean(values.to_numpy(object) == labels.astype(object)) >= _AGREEMENT
        flagged = None if is_quantity else _flagged_class(values, classes)
        if flagged is not None:
            flags[flagged] = position, elsewhere.isin([1]).to_numpy()
        elif not (is_equal or (_is_rescaled if is_quantity else _is_recoded)(values, classes)):
            continue
        is_blank = elsewhere.isna().to_numpy()
        if is_equal:
            is_word = elsewhere.astype(str).str.strip().str.casefold().isin(_PLACEHOLDERS)
            is_blank = is_blank | (is_word & ~elsewhere.isin(values)).to_numpy()
        if _is_blank_with_y(values.isna().to_numpy(), is_blank) or (
            elsewhere.nunique() == 1 and _is_filler(values, _column(table, all_others, position))
        ):
            yield position, others[is_blank.argmax()]
    if len(flags) > classes.max():  # One-hot columns of every class. Blank is where all are zero.
        is_blank = ~np.any([is_set for _, is_set in flags.values()], axis=0)
        has_none = ~np.any([_column(table, rows, p).isin([1]) for p, _ in flags.values()], axis=0)
        if _is_blank_with_y(has_none, is_blank):
            yield flags[0][0], others[is_blank.argmax()]


def _is_quantity(labels: np.ndarray) -> bool:
    """Whether the labels are numbers that repeat too seldom to be compared as classes."""
    is_numeric = pd.api.types.infer_dtype(labels) in ("floating", "integer", "mixed-integer-float")
    return is_numeric and len(pd.unique(labels)) > max(len(labels) / _MIN_ROWS_PER_VALUE, 20)


def _suspects(
    table: Table, rows: np.ndarray, classes: np.ndarray, others: np.ndarray, is_quantity: bool
) -> list[int]:
    """The few columns worth a closer look, found on few rows and without a loop over columns."""
    # Up to ten rows of each class, next to each other.
    ranks = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    picked = np.flatnonzero(ranks < 10)
    picked = picked[np.argsort(classes[picked], kind="stable")][:_N_SCREENED]
    known, is_same_class = take_rows(table, rows[picked]), np.diff(classes[picked]) == 0
    changes = _changes(known)
    n_within, n_between = (
        changes[np.flatnonzero(part)].sum(axis=0) for part in (is_same_class, ~is_same_class)
    )
    # A copy of y changes between classes and hardly within one; a wrong row makes two changes.
    follows_y = (n_between > 0) & (n_within <= 2 * (1 + is_same_class.sum() // 50))
    unknown = take_rows(table, others[draw_rows(len(others), _N_SCREENED)])
    if is_quantity:  # Any measurement does that, but is not blank or constant in the other rows.
        n_changes, is_fine = _changes(unknown).sum(axis=0), n_between >= _AGREEMENT * len(picked)
        follows_y &= (n_changes == 0) | (
            is_fine & (n_changes < _AGREEMENT * (unknown.shape[0] - 1))
        )
    if sparse.issparse(known):  # A rare word does that too.
        usual = len(picked) if is_quantity else np.bincount(classes[picked]).min()
        follows_y &= (known != 0).sum(axis=0) >= usual / 2
    n_gaps, n_other_gaps = (find_gaps(part).sum(axis=0) for part in (known, unknown))
    return np.flatnonzero(follows_y | ((n_gaps == 0) & (n_other_gaps > 0))).tolist()


def _changes(table: Table) -> Any:
    """Where a value differs from the one in the row before. All gaps are equal."""
    values: Any = (
        table if sparse.issparse(table) else np.where(find_gaps(table), np.array(None), table)
    )
    return values[1:] != values[:-1]


def _column(table: Table, rows: np.ndarray, position: int) -> pd.Series:
    """With NaN for every kind of gap."""
    if isinstance(table, pd.DataFrame):
        values = table.iloc[:, position].iloc[rows].to_numpy(dtype=object)
    else:
        values = to_dense(table[rows, np.full(len(rows), position)]).ravel()
    return pd.Series(values, dtype=object).mask(find_gaps(values), np.nan)


def _is_recoded(values: pd.Series, classes: np.ndarray) -> bool:
    """Whether the values are the labels in another code, or finer ones. Each class counts alike."""
    codes, distinct = pd.factorize(values.map(str, na_action="ignore"))
    if not 0 < len(distinct) * _MIN_ROWS_PER_VALUE <= len(classes):
        return False
    shares = np.zeros((len(distinct) + 1, classes.max() + 1))  # The last row is for gaps.
    np.add.at(shares, (codes, classes), 1 / np.bincount(classes)[classes])
    # Any column with many values sets a rare class apart by chance, but with many other rows.
    is_right = shares.argmax(axis=1)[codes] == classes
    precisions = pd.Series(is_right).groupby(shares.argmax(axis=1)[codes]).mean()
    recall = shares[:-1].max(axis=1).sum() / shares.shape[1]
    return bool(recall >= _AGREEMENT and precisions.mean() >= 0.75)


def _is_rescaled(values: pd.Series, ranks: np.ndarray) -> bool:
    """Whether the values are a quantity's labels on another scale: logarithms, or rounded."""
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if numbers.notna().mean() < _AGREEMENT or numbers.value_counts(normalize=True).max() > 0.8:
        return False
    steps = np.diff(numbers.iloc[np.argsort(ranks, kind="stable")].dropna())
    return len(numbers) > 20 and min(
        np.sum(steps > 0), np.sum(steps < 0)
    ) <= 0.05 * np.count_nonzero(steps)


def _flagged_class(values: pd.Series, classes: np.ndarray) -> int | None:
    """The class for which the column is 1, if it is 0 for the others."""
    is_set = values.isin([1]).to_numpy()
    if is_set.sum() < _MIN_ROWS_PER_VALUE or not values.dropna().isin([0, 1]).all():
        return None
    flagged = int(np.bincount(classes[is_set]).argmax())
    is_member = classes == flagged
    return (
        flagged if (is_set & is_member).sum() >= _AGREEMENT * (is_set | is_member).sum() else None
    )


def _is_blank_with_y(is_blank: np.ndarray, is_blank_elsewhere: np.ndarray) -> bool:
    """Held-out rows have labels too, so the label column need not be blank on all other rows."""
    return bool(is_blank_elsewhere.all()) or _is_rarer_where_labelled(is_blank, is_blank_elsewhere)


def _is_filler(values: pd.Series, elsewhere: pd.Series) -> bool:
    """Whether one value fills all the other rows: a new one, or zero against all odds."""
    if elsewhere.nunique(dropna=False) > 1 or len(values) < _MIN_ROWS_PER_VALUE:
        return False
    is_filler = values.isin(elsewhere[:1]).to_numpy()
    if is_filler.any() and elsewhere.iloc[0] != 0:
        return False
    return _is_rarer_where_labelled(is_filler, np.ones(len(elsewhere), dtype=bool))


def _is_rarer_where_labelled(labelled: np.ndarray, others: np.ndarray) -> bool:
    """Whether so few of the marked rows would hardly be labelled ones by chance."""
    size, n_marked = len(labelled) + len(others), labelled.sum() + others.sum()
    return bool(hypergeom.cdf(labelled.sum(), size, n_marked, len(labelled)) < _UNLIKELY)
