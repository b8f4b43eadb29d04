"""Turn columns of any kind into finite numbers."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from sklearn_gsm.preprocessing._categories import category_keys, declared_apart, doubtful_merges
from sklearn_gsm.utils import (
    Features,
    LazyRows,
    Matrix,
    Table,
    as_csr,
    cached,
    column_name,
    draw_rows,
    row_blocks,
    saved,
    thresholds,
    to_dense,
)

MAX_CATEGORIES = 100
_LARGEST = 1e30
_ISO_DATE, _OTHER_DATE = r"\d{4}-\d\d-\d\d($|[ T])", r"\d{1,4}([./-])\d\d?\1\d{2,4}($|\s)"
_NUMBER_AS_TEXT = "[-+$€£(\u2212\u2013]{0,2}" r"\s*\d[\d.,' ]*(e[-+]?\d+)?\s*[-%$€£)]{0,2}"


@saved(
    "encoding", "dates categorical one_hot fill flagged width is_sparse kept_apart unifies_unicode"
)
@dataclass
class Encoding:
    """Numbers with gaps filled, flags for the gaps, then one column for each category.

    With ``fill=None`` nothing is encoded, and only finite numbers are accepted. ``kept_apart`` has,
    for each column of categories, the spellings that are not merged.
    """

    dates: np.ndarray
    categorical: np.ndarray
    one_hot: Any
    fill: np.ndarray | None
    flagged: np.ndarray
    width: int
    is_sparse: bool
    kept_apart: list[list[str]]
    unifies_unicode: bool = True

    @classmethod
    @cached
    def fit(cls, table: Table, automatic: bool) -> tuple[Self, list[str]]:
        """The encoding, and what to warn of."""
        table = _with_column_types(table)
        dates = _find_dates(table)
        table = _dates_as_seconds(table, dates)
        categorical = _find_categorical(table)
        if categorical.any() and not automatic:
            raise ValueError(
                f"Column {column_name(table, categorical.argmax())} holds text or categories. "
                "Encode it, or use preprocessing='auto'."
            )
        parts = (_column_totals(_numbers(part, categorical)) for part in _in_blocks(table))
        sums, n_gaps, n_filled = sum(parts, np.zeros((3, 1)))
        n_rows, flagged, one_hot = table.shape[0], np.flatnonzero(n_gaps), None
        if len(flagged) and not automatic:
            raise _no_gaps_error(table, np.flatnonzero(~categorical)[flagged[0]])
        columns = _columns_of(table, categorical)
        kept_apart = list(map(declared_apart, columns))
        if columns:
            one_hot = OneHotEncoder(
                min_frequency=2,
                max_categories=MAX_CATEGORIES,
                handle_unknown="infrequent_if_exist",
            ).fit(_categories(table, categorical, kept_apart))
        fill = sums / np.maximum(n_rows - n_gaps, 1) if automatic else None
        n_categories = 0 if one_hot is None else len(one_hot.get_feature_names_out())
        width = int(np.sum(~categorical)) + len(flagged) + n_categories
        filled = n_filled.sum() + n_gaps.sum() + n_rows * categorical.sum()
        is_sparse = bool(width >= thresholds.MANY_COLUMNS and filled < 0.5 * width * n_rows)
        encoding = cls(dates, categorical, one_hot, fill, flagged, width, is_sparse, kept_apart)
        return encoding, _merge_warnings(columns)

    def transform(self, table: Table) -> Features:
        """An array is not copied: its rows are encoded when they are asked for."""
        if _is_numeric_array(table) and not self.is_sparse:
            return LazyRows(table, self._encode, self.width)
        parts = [self._encode(part) for part in _in_blocks(table)]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")

    def origins(self) -> np.ndarray:
        """For each encoded column, the user's column that it comes from."""
        numeric, categorical = np.flatnonzero(~self.categorical), np.flatnonzero(self.categorical)
        sizes = []
        if self.one_hot is not None:
            pairs = zip(self.one_hot.categories_, self.one_hot.infrequent_categories_, strict=True)
            sizes = [len(every) - (0 if rare is None else len(rare) - 1) for every, rare in pairs]
        return np.concatenate([numeric, numeric[self.flagged], categorical.repeat(sizes)])

    def _encode(self, table: Table) -> Matrix:
        table = _with_column_types(table, force_frame=bool((self.categorical | self.dates).any()))
        table = _dates_as_seconds(table, self.dates)
        return self._join(self._parts(table, _numbers(table, self.categorical)))

    def _parts(self, table: Table, numbers: Matrix) -> list[Matrix]:
        rows, columns = _where(np.isnan, numbers)
        if len(rows):
            if self.fill is None:
                raise _no_gaps_error(table, np.flatnonzero(~self.categorical)[columns[0]])
            numbers = numbers.astype(np.float64)
            numbers[rows, columns] = self.fill[columns]
        parts = [numbers]
        if len(self.flagged):
            gaps = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=numbers.shape)
            parts.append(gaps[:, self.flagged])
        if self.one_hot is not None:
            parts.append(
                self.one_hot.transform(
                    _categories(table, self.categorical, self.kept_apart, self.unifies_unicode)
                )
            )
        return parts

    def _join(self, parts: list[Matrix]) -> Matrix:
        if self.is_sparse:
            blocks = [as_csr(part, np.float64) for part in parts]
            return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
        return to_dense(parts[0]) if len(parts) == 1 else np.hstack([*map(to_dense, parts)])


def fit_and_encode(table: Table, automatic: bool) -> tuple[Encoding, Features]:
    encoding, messages = Encoding.fit(table, automatic)
    for message in messages:  # Outside the cache, so that every fit warns.
        warnings.warn(message, stacklevel=2)
    return encoding, encoding.transform(table)


def as_numbers(table: Table) -> Matrix:
    """For a table that may hold only numbers and gaps."""
    table = _with_column_types(table)
    if (dates := _find_dates(table)).any():
        raise ValueError(
            f"Column {column_name(table, dates.argmax())} holds dates. Make it the index, or "
            "drop it."
        )
    return _numbers(table, np.zeros(table.shape[1], dtype=bool))


def _with_column_types(table: Table, force_frame: bool = False) -> Table:
    """A frame wherever columns may differ in kind."""
    if not isinstance(table, pd.DataFrame) and (force_frame or table.dtype.kind not in "biufc"):
        table = pd.DataFrame(to_dense(table))
    return table.infer_objects() if isinstance(table, pd.DataFrame) else table


def _find_dates(table: Table) -> np.ndarray:
    """Columns of dates or times, also as ISO 8601 text, which is how read_csv leaves them."""
    dates = np.zeros(table.shape[1], dtype=bool)
    if isinstance(table, pd.DataFrame):
        for position, dtype in enumerate(table.dtypes):
            if dtype.kind in "MOU" and not isinstance(dtype, pd.CategoricalDtype):
                column = table.iloc[:, position].dropna()
                values = _texts(column.iloc[draw_rows(len(column), 1000)])
                dates[position] = len(values) and values.str.match(_ISO_DATE).mean() >= 0.9
    return dates


def _dates_as_seconds(table: Table, dates: np.ndarray) -> Table:
    if not dates.any():
        return table
    frame = pd.DataFrame(table).copy(deep=False)
    for position in np.flatnonzero(dates):
        column = frame.iloc[:, position]
        readable = pd.Series(pd.NaT, column.index) if column.dtype.kind in "iuf" else column
        times = pd.to_datetime(readable, utc=True, format="ISO8601", errors="coerce")
        unread = _texts(column[times.isna()])
        if len(unread):
            raise ValueError(
                f"Column {column.name!r} should hold dates, but has {unread.iloc[0]!r}. Convert "
                "it with pandas.to_datetime."
            )
        frame.isetitem(position, (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
    return frame


def _texts(column: pd.Series) -> pd.Series:
    values = column.dropna().astype(str).str.strip()
    return values[values != ""]


def _find_categorical(table: Table) -> np.ndarray:
    categorical = np.zeros(table.shape[1], dtype=bool)
    if isinstance(table, pd.DataFrame):
        for position, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                categorical[position] = True
            elif dtype.kind in "OUS" and any(isinstance(v, str) for v in table.iloc[:, position]):
                _refuse_disguised_text(table.iloc[:, position])
                categorical[position] = True
    return categorical


def _refuse_disguised_text(column: pd.Series) -> None:
    values = _texts(column).drop_duplicates().str.normalize("NFKC")
    if len(values) > 20 and values.str.match(_OTHER_DATE).mean() >= 0.9:
        raise ValueError(
            f"Column {column.name!r} holds dates as text whose order of day and month is unknown, "
            f"such as {values.iloc[0]!r}. Convert them with pandas.to_datetime(..., format=...)."
        )
    numeric = values.str.fullmatch(_NUMBER_AS_TEXT, case=False)
    if len(values) > 20 and numeric.mean() >= 0.9:
        examples = [*values[numeric].iloc[:2], *values[~numeric].iloc[:2]]
        raise ValueError(
            f"Column {column.name!r} holds numbers as text, such as {examples}. If they are "
            "quantities, convert them with pandas.to_numeric, or read the file with the right "
            "decimal=, thousands= and na_values=. If they are codes, use astype('category')."
        )


def _columns_of(table: Table, categorical: np.ndarray) -> list[pd.Series]:
    return [pd.DataFrame(table).iloc[:, position] for position in np.flatnonzero(categorical)]


def _categories(
    table: Table, categorical: np.ndarray, kept_apart: list[list[str]], unifies: bool = True
) -> np.ndarray:
    pairs = zip(_columns_of(table, categorical), kept_apart, strict=True)
    return np.column_stack([category_keys(column, set(apart), unifies) for column, apart in pairs])


def _merge_warnings(columns: list[pd.Series]) -> list[str]:
    merges = ((column.name, list(doubtful_merges(column))) for column in columns)
    return [
        f"In column {name!r}, each of these groups of spellings is read as one value: "
        f"{groups[:5]}. If they differ in meaning, keep them apart with astype('category'). "
        "If not, spell them alike."
        for name, groups in merges
        if groups
    ]


def _numbers(table: Table, categorical: np.ndarray) -> Matrix:
    """The other columns, with NaN for gaps."""
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    if any(dtype.kind == "c" for dtype in dtypes):
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    positions = np.flatnonzero(~categorical)
    numbers: Any = table
    if isinstance(table, pd.DataFrame):
        numbers = np.empty((len(table), len(positions)), order="F")
        for place, position in enumerate(positions):
            numbers[:, place] = _column_as_numbers(table.iloc[:, position])
    elif numbers.dtype not in (np.float32, np.float64):
        numbers = numbers.astype(np.result_type(numbers.dtype, np.float32))
    _, columns = _where(lambda values: np.abs(values) > _LARGEST, numbers)
    if len(columns):
        raise ValueError(
            f"Column {column_name(table, positions[columns[0]])} contains infinity or a value "
            f"beyond {_LARGEST:g}. Rescale it, or write NaN if the value is unknown."
        )
    return numbers


def _column_as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        raise ValueError(f"Column {column.name!r} holds dates, but held numbers in fit.")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"Column {column.name!r} should hold numbers: {error}. Convert it with "
            "pandas.to_numeric, or expand it into columns of numbers."
        ) from None


def _column_totals(numbers: Matrix) -> np.ndarray:
    """Each column's sum, its number of gaps, and its number of values that are not zero."""
    if not isinstance(numbers, np.ndarray):
        gaps, width = np.isnan(numbers.data), numbers.shape[1]
        weights = (np.where(gaps, 0, numbers.data), gaps, None)
        return np.array([np.bincount(numbers.indices, each, width) for each in weights])
    gaps = np.isnan(numbers)
    sums = numbers.sum(axis=0, where=~gaps if gaps.any() else True, dtype=np.float64)
    return np.array([sums, gaps.sum(axis=0), np.count_nonzero(numbers, axis=0)])


def _is_numeric_array(table: Table) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def _in_blocks(table: Table) -> Iterable[Table]:
    return (
        (table[rows] for rows in row_blocks(*table.shape)) if _is_numeric_array(table) else [table]
    )


def _no_gaps_error(table: Table, position: Any) -> ValueError:
    return ValueError(
        f"Column {column_name(table, position)} contains NaN. Fill it or use preprocessing='auto'."
    )


def _where(condition: Any, matrix: Matrix) -> tuple[np.ndarray, ...]:
    """The rows and columns of the stored values that meet ``condition``."""
    found = np.flatnonzero(condition(matrix.data if sparse.issparse(matrix) else matrix))
    if not isinstance(matrix, np.ndarray):
        return np.searchsorted(matrix.indptr, found, side="right") - 1, matrix.indices[found]
    return np.divmod(found, max(matrix.shape[1], 1))
