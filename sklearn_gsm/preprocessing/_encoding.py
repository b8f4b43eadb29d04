"""Turn columns of any kind into finite numbers."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.preprocessing._categories import merge_warnings
from sklearn_gsm.preprocessing._dates import as_seconds, find_date_formats
from sklearn_gsm.preprocessing._vocabulary import Vocabulary, distinct_cells
from sklearn_gsm.utils import (
    LISTS,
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

FLAWS = ["", "empty", "constant", "all different"]
_LARGEST = 1e30
_NUMBER_AS_TEXT = "[-+$€£(\u2212\u2013]{0,2}" r"\s*\d[\d.,' ]*(e[-+]?\d+)?\s*[-%$€£)]{0,2}"
_UNIT = r"(?:[^\W\d]|[/°]){1,10}\d?"


@saved("encoding", "date_formats vocabularies fill flagged flaws width is_sparse")
@dataclass
class Encoding:
    """Numbers with gaps filled, flags for the gaps, then one column for each item.

    Attributes
    ----------
    date_formats, vocabularies : dict
        By position, how the columns of dates, and those of categories, lists and text, are read.
    fill : ndarray or None
        The mean of each column of numbers or dates. With None, only finite numbers are accepted.
    flagged : ndarray
        Among those columns, the ones that had gaps.
    flaws : ndarray of shape (n_columns,)
        Why each column is of no use, as a place in ``FLAWS``.
    """

    date_formats: dict[int, list[str]]
    vocabularies: dict[int, Vocabulary]
    fill: np.ndarray | None
    flagged: np.ndarray
    flaws: np.ndarray
    width: int
    is_sparse: bool

    @classmethod
    @cached
    def fit(cls, table: Table, automatic: bool) -> tuple[Self, list[sparse.csr_array], list[str]]:
        """The encoding, the table's encoded items, and what to warn of."""
        table, flaws = _with_column_types(table), np.zeros(table.shape[1], dtype=np.int8)
        encoding, items, messages = cls({}, {}, None, flaws[:0], flaws, 0, False), [], []
        for position, column in _other_than_numbers(table):
            if formats := find_date_formats(column):
                encoding.date_formats[position] = formats
            elif _holds_items(column):
                if not automatic:
                    raise ValueError(
                        f"Column {column.name!r} holds text or categories. Encode it, or use "
                        "preprocessing='auto'."
                    )
                vocabulary, encoded, flaw = Vocabulary.fit(column)
                encoding.vocabularies[position], flaws[position] = vocabulary, FLAWS.index(flaw)
                items.append(encoded)
                if vocabulary.reader.kind == "category":
                    messages += merge_warnings(column)
        encoding._fit_numbers(table, automatic, sum(each.nnz for each in items))
        return encoding, items, messages

    def _fit_numbers(self, table: Table, automatic: bool, n_items: int) -> None:
        totals = np.array([_column_totals(self.numbers(part)) for part in _in_blocks(table)])
        (sums, n_gaps, n_filled), n_rows = totals[:, :3].sum(axis=0), table.shape[0]
        self.flagged = np.flatnonzero(n_gaps)
        if len(self.flagged) and not automatic:
            raise _no_gaps_error(table, self.numeric[self.flagged[0]])
        is_constant = (totals[:, 3].min(axis=0) == totals[:, 4].max(axis=0)) & (n_gaps == 0)
        self.flaws[self.numeric[is_constant & (n_rows > 1)]] = FLAWS.index("constant")
        self.flaws[self.numeric[n_gaps == n_rows]] = FLAWS.index("empty")
        self.fill = sums / np.maximum(n_rows - n_gaps, 1) if automatic else None
        self.width = len(self.origins())
        filled = n_filled.sum() + n_gaps.sum() + n_items
        self.is_sparse = bool(
            self.width >= thresholds.MANY_COLUMNS and filled < 0.5 * self.width * n_rows
        )

    @property
    def numeric(self) -> np.ndarray:
        """The positions of the columns of numbers and dates."""
        return np.delete(np.arange(len(self.flaws)), list(self.vocabularies))

    def origins(self) -> np.ndarray:
        """For each encoded column, the user's column that it comes from."""
        positions = np.array(list(self.vocabularies), dtype=int)
        items = positions.repeat([each.width for each in self.vocabularies.values()])
        return np.concatenate([self.numeric, self.numeric[self.flagged], items])

    def groups(self) -> np.ndarray:
        """For each encoded column of items, 1 more than its origin; 0 for numbers and flags."""
        groups = self.origins() + 1
        groups[: len(self.numeric) + len(self.flagged)] = 0
        return groups

    def kinds(self) -> np.ndarray:
        """How each of the user's columns is read."""
        kinds = np.full(len(self.flaws), "number", dtype=object)
        kinds[list(self.date_formats)] = "date"
        kinds[list(self.vocabularies)] = [each.reader.kind for each in self.vocabularies.values()]
        return kinds

    def transform(self, table: Table, items: list[sparse.csr_array] | None = None) -> Features:
        """An array is not copied: its rows are encoded when they are asked for.

        ``items`` is the result of that method, if it is at hand.
        """
        if _is_numeric_array(table) and not self.is_sparse:
            return LazyRows(table, self._encode, self.width)
        parts = [self._encode(part, items) for part in _in_blocks(table)]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")

    def numbers(self, table: Table) -> Matrix:
        """The columns of numbers and dates, with NaN for gaps."""
        table = _with_column_types(table, force_frame=bool(self.vocabularies or self.date_formats))
        return _numbers(table, self.numeric, self.date_formats)

    def items(self, table: Table) -> list[sparse.csr_array]:
        """Each column of categories, lists or text, encoded."""
        if not self.vocabularies:
            return []
        frame = pd.DataFrame(_with_column_types(table, force_frame=True))
        return [each.transform(frame.iloc[:, place]) for place, each in self.vocabularies.items()]

    def _encode(self, table: Table, items: list[sparse.csr_array] | None = None) -> Matrix:
        numbers = self.numbers(table)
        rows, columns = _where(np.isnan, numbers)
        if len(rows):
            if self.fill is None:
                raise _no_gaps_error(table, self.numeric[columns[0]])
            numbers = numbers.astype(np.float64)
            numbers[rows, columns] = self.fill[columns]
        parts = [numbers]
        if len(self.flagged):
            gaps = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=numbers.shape)
            parts.append(gaps[:, self.flagged])
        return join_columns([*parts, *(items or self.items(table))], self.is_sparse)


def join_columns(parts: list[Matrix], is_sparse: bool) -> Matrix:
    """The parts side by side."""
    if is_sparse:
        blocks = [as_csr(part, np.float64) for part in parts]
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
    return to_dense(parts[0]) if len(parts) == 1 else np.hstack([*map(to_dense, parts)])


def fit_encoding(table: Table, automatic: bool) -> tuple[Encoding, list[sparse.csr_array]]:
    """The encoding and the table's encoded items. It warns outside the cache, so in every fit."""
    encoding, items, messages = Encoding.fit(table, automatic)
    if isinstance(table, pd.DataFrame) and len(lost := np.flatnonzero(encoding.flaws)):
        named = [f"{column_name(table, p)} is {FLAWS[encoding.flaws[p]]}" for p in lost[:10]]
        messages.append(
            f"{len(lost):,} column(s) give nothing to learn from: {', '.join(named)}. Check how "
            "they were read, or leave them out."
        )
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return encoding, items


def fit_and_encode(table: Table, automatic: bool) -> tuple[Encoding, Features]:
    encoding, items = fit_encoding(table, automatic)
    return encoding, encoding.transform(table, items)


def as_numbers(table: Table) -> Matrix:
    """For a table that may hold only numbers and gaps."""
    table = _with_column_types(table)
    for _, column in _other_than_numbers(table):
        if find_date_formats(column):
            raise ValueError(f"Column {column.name!r} holds dates. Make it the index, or drop it.")
    return _numbers(table, np.arange(table.shape[1]), {})


def _with_column_types(table: Table, force_frame: bool = False) -> Table:
    """A frame wherever columns may differ in kind."""
    if not isinstance(table, pd.DataFrame) and (force_frame or table.dtype.kind not in "biufc"):
        table = pd.DataFrame(to_dense(table))
    return table.infer_objects() if isinstance(table, pd.DataFrame) else table


def _other_than_numbers(table: Table) -> list[tuple[int, pd.Series]]:
    if not isinstance(table, pd.DataFrame):
        return []
    kinds = (dtype.kind for dtype in table.dtypes)
    return [(place, table.iloc[:, place]) for place, kind in enumerate(kinds) if kind in "MOUS"]


def _holds_items(column: pd.Series) -> bool:
    """Whether it holds categories, lists or text. Numbers in the guise of those are refused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not any(isinstance(cell, (str, *LISTS)) for cell in column):
        return False
    cells = distinct_cells(column)[1]
    sample = [cells[place] for place in draw_rows(len(cells), 1000)]
    texts = pd.Series([str(c).strip() for c in sample if not isinstance(c, tuple)], dtype=object)
    entries = (entry for cell in sample if isinstance(cell, tuple) for entry in cell)
    is_printed = len(cells) > 20 and texts.str.match(r"\[\s*-?\d*\.\d+\S*\s+-?\d").mean() >= 0.9
    if is_printed or any(isinstance(e, float | np.floating) and e % 1 > 0 for e in entries):
        raise ValueError(
            f"Column {column.name!r} holds lists of measurements. Expand it into columns of "
            "numbers, as pandas.DataFrame(column.tolist()) does for real lists."
        )
    if len(cells) > 20 and _are_quantities(texts := texts[texts != ""]):
        is_unread = pd.to_numeric(texts, errors="coerce").isna()
        examples = [*texts[~is_unread].iloc[:1], *texts[is_unread].iloc[:2]]
        raise ValueError(
            f"Column {column.name!r} holds numbers as text, such as {examples}. If they are "
            "quantities, remove any unit and convert them with pandas.to_numeric, or read the file "
            "with the right decimal=, thousands= and na_values=. If they are codes, use "
            "astype('category')."
        )
    return True


def _are_quantities(texts: pd.Series) -> bool:
    """Whether nearly all are numbers, perhaps with one of a few units behind them."""
    parts = texts.str.normalize("NFKC").str.extract(f"(?i)^({_NUMBER_AS_TEXT})({_UNIT})?$")
    # Only codes, such as postcodes, often have leading zeros.
    are_codes = texts.str.fullmatch(r"0\d+").mean() >= 0.02
    is_number = parts[0].notna() & (parts.iloc[:, -1].isna() | (parts.iloc[:, -1].nunique() <= 2))
    return bool(is_number.mean() >= 0.9 and not are_codes)


def _numbers(table: Table, positions: np.ndarray, date_formats: dict[int, list[str]]) -> Matrix:
    """The columns at ``positions``, with NaN for gaps."""
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    if any(dtype.kind == "c" for dtype in dtypes):
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    numbers: Any = table
    if isinstance(table, pd.DataFrame):
        numbers = np.empty((len(table), len(positions)), order="F")
        for place, position in enumerate(positions):
            column, formats = table.iloc[:, position], date_formats.get(position)
            numbers[:, place] = as_seconds(column, formats) if formats else _as_numbers(column)
    elif numbers.dtype not in (np.float32, np.float64):
        numbers = numbers.astype(np.result_type(numbers.dtype, np.float32))
    _, columns = _where(lambda values: np.abs(values) > _LARGEST, numbers)
    if len(columns):
        raise ValueError(
            f"Column {column_name(table, positions[columns[0]])} contains infinity or a value "
            f"beyond {_LARGEST:g}. Rescale it, or write NaN if the value is unknown."
        )
    return numbers


def _as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        if column.isna().all():
            return np.full(len(column), np.nan)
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
    """Each column's sum, its gaps, its values that are not zero, its minimum and its maximum."""
    if not isinstance(numbers, np.ndarray):
        gaps, width = np.isnan(numbers.data), numbers.shape[1]
        weights = (np.where(gaps, 0, numbers.data), gaps, None)
        totals = [np.bincount(numbers.indices, each, width) for each in weights]
        extremes = (np.where(totals[2] < numbers.shape[0], 0, start) for start in (np.inf, -np.inf))
        for function, extreme in zip((np.fmin, np.fmax), extremes, strict=True):
            function.at(extreme, numbers.indices, numbers.data)
            totals.append(extreme)
        return np.array(totals)
    gaps = np.isnan(numbers)
    sums = numbers.sum(axis=0, where=~gaps if gaps.any() else True, dtype=np.float64)
    low, high = numbers.min(axis=0, initial=np.inf), numbers.max(axis=0, initial=-np.inf)
    return np.array([sums, gaps.sum(axis=0), np.count_nonzero(numbers, axis=0), low, high])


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
