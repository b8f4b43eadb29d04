"""What the columns looked like in the fit, to tell when later ones were read in another way."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.preprocessing._vocabulary import spellings_of
from sklearn_gsm.utils import Table, column_name, draw_rows, row_blocks, saved, take_rows

# Fewer rows, such as one request to a service, may lack any value by chance. It is filled in.
_ROWS_TO_REFUSE, _ROWS_TO_WARN = 5, 20
_N_CHECKED, _N_PROFILED = 200, 2000
_EMPTY_SHARE, _UNSEEN_SHARE, _OTHER_UNIT = 0.9, 0.25, 10.0
_MAX_CATEGORIES, _MAX_COMPARED = 100, 100


def find_gaps(table: Table) -> Any:
    """Where the values are None, NaN or blank text. The result is sparse if the table is."""
    if isinstance(table, sparse.csr_array):
        return sparse.csr_array((np.isnan(table.data), table.indices, table.indptr), table.shape)
    if isinstance(table, pd.DataFrame):
        gaps = table.isna().to_numpy(dtype=bool, copy=True)
        for position in _positions(table, "OU"):
            gaps[:, position] = find_gaps(table.iloc[:, position].to_numpy(dtype=object))
        return gaps
    if table.dtype.kind not in "OU":
        return pd.isna(table)
    return pd.isna(table) | np.frompyfunc(_is_blank, 1, 1)(table).astype(bool)


@saved("column profile", "n_rows n_gaps ranges categories")
@dataclass
class ColumnProfile:
    """Each column's number of gaps and, for a frame, the usual values of its first columns.

    ``ranges`` has the 10th, 50th and 90th percentile of numeric columns, and ``categories`` the
    values of columns that have few. Both are keyed by the column's position.
    """

    n_rows: int
    n_gaps: np.ndarray
    ranges: dict[int, np.ndarray]
    categories: dict[int, np.ndarray]

    @classmethod
    def fit(cls, table: Table, with_values: bool = True) -> Self:
        n_rows = table.shape[0]
        blocks = row_blocks(*table.shape) if isinstance(table, np.ndarray) else [None]
        n_gaps = sum(find_gaps(table if b is None else table[b]).sum(axis=0) for b in blocks)
        profile = cls(n_rows, np.asarray(n_gaps), {}, {})
        if with_values and isinstance(table, pd.DataFrame) and n_rows >= _ROWS_TO_WARN:
            sample = table.iloc[draw_rows(n_rows, _N_PROFILED), :_MAX_COMPARED]
            profile.ranges = _ranges(sample, _positions(sample, "iuf"))
            for position in _positions(sample, "OU"):
                keys, counts = np.unique(_keys(sample, position), return_counts=True)
                # Values that were seen once tell how often new ones are to be expected.
                if len(keys) <= _MAX_CATEGORIES and (counts == 1).sum() < 0.05 * counts.sum():
                    profile.categories[position] = keys
        return profile

    def refuse_emptied(
        self,
        table: Table,
        rows: np.ndarray,
        is_read: Callable[[int, int], bool] = lambda position, blank_row: True,
    ) -> None:
        """Refuse a column that is empty in ``rows``, unless they may have been chosen for that."""
        if len(rows) < _ROWS_TO_REFUSE:
            return
        checked = rows[draw_rows(len(rows), _N_CHECKED)]
        gaps = find_gaps(take_rows(table, checked))
        is_empty = gaps.sum(axis=0) >= _EMPTY_SHARE * len(checked)
        for position in np.flatnonzero(is_empty & (2 * self.n_gaps <= min(len(rows), self.n_rows))):
            if is_read(int(position), checked[gaps[:, [position]].argmax()]):
                raise ValueError(
                    f"Column {column_name(table, position)} is empty in all or nearly all of "
                    f"{len(rows):,} rows, but had {self.n_gaps[position]:,} gap(s) in "
                    f"{self.n_rows:,} rows in fit. Check how it was read or joined. If its values "
                    "really are unknown, fill them in yourself, or fit again without the column."
                )

    def warn_of_changes(self, table: Table, rows: np.ndarray) -> None:
        """Values in another code or unit. They may be real, so they are not refused."""
        if len(rows) < _ROWS_TO_WARN or not isinstance(table, pd.DataFrame):
            return
        sample, changes = table.iloc[rows[draw_rows(len(rows), _N_CHECKED)], :_MAX_COMPARED], {}
        for position, known in self.categories.items():
            keys = _keys(sample, position)
            unseen = keys[~pd.Index(keys).isin(known)]
            if len(unseen) > _UNSEEN_SHARE * len(sample):
                changes[position] = f"many values that fit did not see, such as {unseen[0]!r}"
        numeric = [position for position in _positions(sample, "iuf") if position in self.ranges]
        for position, (low, middle, high) in _ranges(sample, numeric).items():
            lowest, usual, highest = self.ranges[position]
            smaller, larger = sorted(np.abs([middle, usual]))
            if (low > highest or high < lowest) and larger >= _OTHER_UNIT * smaller > 0:
                changes[position] = f"values around {middle:.3g}, where fit saw {usual:.3g}"
        for position, change in changes.items():
            warnings.warn(
                f"Column {column_name(table, position)} has {change}. Check that it was prepared "
                "as for fit; if it has really changed, fit again.",
                stacklevel=2,
            )

    def check(self, table: Table, rows: np.ndarray) -> None:
        self.refuse_emptied(table, rows)
        self.warn_of_changes(table, rows)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def _positions(frame: pd.DataFrame, kinds: str) -> list[int]:
    return [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in kinds]


def _keys(frame: pd.DataFrame, position: int) -> np.ndarray:
    keys = spellings_of(frame.iloc[:, position], rules=2)  # Saved profiles have these.
    return keys[keys != ""]


def _ranges(frame: pd.DataFrame, positions: list[int]) -> dict[int, np.ndarray]:
    numbers = frame.iloc[:, positions].to_numpy(np.float64, na_value=np.nan)
    return dict(
        zip(positions, pd.DataFrame(numbers).quantile([0.1, 0.5, 0.9]).to_numpy().T, strict=True)
    )
