"""Missing values, and columns that have gone missing since the fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph._arrays import Table, take_rows
from sklearn_gsm.graph._blocks import draw_rows

# Fewer rows, such as one request to a service, may lack any value by chance. It is filled in.
_MIN_ROWS = 5
_N_CHECKED = 200
_EMPTY_FROM = 0.9


def find_gaps(table: Table) -> Any:
    """Where the values are None, NaN or blank text. The result is sparse if the table is."""
    if isinstance(table, sparse.csr_array):
        return sparse.csr_array((np.isnan(table.data), table.indices, table.indptr), table.shape)
    values = np.asarray(table)
    if values.dtype.kind not in "OU":
        return pd.isna(values)
    return pd.isna(values) | np.frompyfunc(_is_blank, 1, 1)(values).astype(bool)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def refuse_emptied_columns(
    table: Table, rows: np.ndarray, fitted_shares: np.ndarray | None, up_to: float = 0.0
) -> None:
    """Refuse a column that is empty in ``rows``, if ``up_to`` that share of it was empty in fit."""
    if fitted_shares is None or len(rows) < _MIN_ROWS:
        return
    checked = rows[draw_rows(len(rows), _N_CHECKED)]
    shares = find_gaps(take_rows(table, checked)).sum(axis=0) / len(checked)
    for position in np.flatnonzero((shares >= _EMPTY_FROM) & (fitted_shares <= up_to))[:1]:
        before = f"only {fitted_shares[position]:.1%} gaps" if fitted_shares[position] else "no gap"
        raise ValueError(
            f"Column {column_name(table, position)} is empty in {shares[position]:.0%} of "
            f"{len(rows):,} rows, but had {before} in fit. Check how it was read or joined. If its "
            "values really are unknown, fill them in yourself, or fit again without the column."
        )


def column_name(table: Table, position: Any) -> str:
    """The column as messages name it."""
    labels = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
    return str(position) if labels is None else repr(labels[position])
