"""Other libraries' containers as NumPy, SciPy or pandas objects. Nothing is changed in place."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from sklearn_gsm.utils._limits import check_addressable, check_memory

type Matrix = np.ndarray | sparse.csr_array
type Table = np.ndarray | sparse.csr_array | pd.DataFrame
LISTS = (list, tuple, set, frozenset, np.ndarray)
_POLARS_CODES = ("Categorical", "Enum")


def is_polars(value: Any) -> bool:
    return type(value).__module__.startswith("polars.")


def as_native(value: Any) -> Any:
    """A tensor or masked array as a NumPy or SciPy array; masked entries become gaps."""
    if is_polars(value) and not hasattr(value, "shape"):
        raise TypeError(
            f"Got a Polars {type(value).__name__}, which holds no values yet. Compute them first, "
            "with collect() for a LazyFrame."
        )
    if np.ma.is_masked(value):
        if value.dtype.kind in "biuf":
            return value.astype(np.result_type(value.dtype, np.float32)).filled(np.nan)
        return np.where(value.mask, np.array(None), value.data.astype(object))
    if not isinstance(value, torch.Tensor):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.coo_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


def as_column(values: Any) -> pd.Series:
    """One column by position, with missing entries and large integers intact."""
    if is_polars(values):
        # Polars would turn integers with gaps into floats.
        return pd.Series(values.to_list(), dtype=object if values.null_count() else None)
    return pd.Series(values).reset_index(drop=True)


def as_frame(table: Any) -> pd.DataFrame:
    if is_polars(table):
        parts = [part for column in table.get_columns() for part in _polars_columns(column)]
        columns = pd.DataFrame(dict(parts))
        if len(parts) > columns.shape[1]:
            raise ValueError(
                "An Array column is read as the columns name_0, name_1 and so on, but the table "
                "has such a column already. Rename one of them."
            )
        coded = [name for name, kind in table.schema.items() if str(kind).startswith(_POLARS_CODES)]
        return columns.astype(dict.fromkeys(coded, "category"))
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)


def _polars_columns(column: Any) -> list[tuple[str, np.ndarray]]:
    """An Array column, such as an embedding, gives a column for each of its entries."""
    if str(column.dtype).startswith(("List(Float", "Struct")):
        raise ValueError(
            f"Column {column.name!r} holds {column.dtype} values. Expand it into plain columns "
            "with unnest or, for lists of one length, list.to_array."
        )
    values = column.to_numpy()
    if values.ndim == 1:
        return [(column.name, values)]
    entries = values.reshape(len(values), np.prod(values.shape[1:])).T
    return [(f"{column.name}_{place}", entry) for place, entry in enumerate(entries)]


def as_csr(matrix: Any, dtype: type) -> sparse.csr_array:
    """A new CSR array without repeated entries or stored zeros."""
    height, width = matrix.shape
    n_entries = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
    what = f"A matrix of shape {matrix.shape} with {n_entries:,} entries"
    check_addressable(max(n_entries + height, width), what)
    check_memory(12 * n_entries + 32 * height, what, "Check its shape: ids are no row numbers.")
    # Convert first: repeated entries would overflow a narrow type as they add up.
    parts: tuple[Any, ...]
    if sparse.issparse(matrix) and matrix.format == "csr":
        indices = (part.astype(np.int32) for part in (matrix.indices, matrix.indptr))
        parts = (matrix.data.astype(dtype), *indices)
    else:
        entries = matrix.tocoo() if sparse.issparse(matrix) else None
        coordinates = np.nonzero(matrix) if entries is None else (entries.row, entries.col)
        values = matrix[coordinates] if entries is None else entries.data
        parts = (values.astype(dtype), [axis.astype(np.int32, copy=False) for axis in coordinates])
    result = sparse.csr_array(parts, shape=matrix.shape)
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def as_table(X: Any) -> Table:
    """Features as a 2-D array, a CSR array or a pandas frame."""
    library = type(X).__module__.partition(".")[0]
    if converter := {"networkx": "from_networkx", "torch_geometric": "from_pyg"}.get(library):
        raise TypeError(f"Convert a graph of {library} first: Graph.{converter}(...).")
    X = as_native(X)
    if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
        X = [as_native(row) for row in X]
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise ValueError(f"The column names {repeated} are repeated. Rename or drop those columns.")
    if isinstance(X, pd.DataFrame) or (is_polars(X) and len(X.shape) == 2):
        return as_frame(X)
    if sparse.issparse(X) and X.ndim == 2:
        return X if X.dtype.kind == "c" else as_csr(X, np.float64)
    # NumPy would turn the numbers of a mixed list into text.
    table = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(X, np.memmap):
        table = X
    if table.ndim == 1 and pd.api.types.infer_dtype(table) == "string":
        return pd.DataFrame({getattr(X, "name", None) or "text": table})
    if table.ndim != 2:
        raise ValueError(
            f"Expected 2D features, one row a node, but got {table.ndim} dimension(s) of shape "
            f"{table.shape}. Reshape your data with X.reshape(-1, 1) if it is a single column."
        )
    return table


def with_tuples(column: pd.Series) -> pd.Series:
    """Cells that hold lists, as tuples, which pandas can compare and count."""
    if column.dtype != object or not pd.api.types.infer_dtype(column).startswith("mixed"):
        return column
    cells = (tuple(cell) if isinstance(cell, LISTS) else cell for cell in column)
    return pd.Series(np.fromiter(cells, object, len(column)), column.index, object, column.name)


def is_mask(values: np.ndarray, n_rows: int) -> bool:
    """Whether a selection among ``n_rows`` is booleans, or zeros and ones that stand for them.

    In a far longer table, a few of those, or one of them alone, are taken as repeated rows.
    """
    if values.dtype.kind not in "iu":
        return values.dtype == bool
    if len(values) <= 2 or values.min() < 0 or values.max() > 1:
        return False
    return 2 * len(values) > n_rows or (len(values) > 10 and values.min() < values.max())


def column_name(table: Table, position: Any) -> str:
    """The column as messages name it."""
    labels = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
    return str(position) if labels is None else repr(labels[position])


def take_rows(table: Table, rows: np.ndarray) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def stack_rows(top: Table, *others: Table) -> Table:
    """One table above the other, in the container of the first."""
    if isinstance(top, pd.DataFrame):
        frames = [t if isinstance(t, pd.DataFrame) else pd.DataFrame(to_dense(t)) for t in others]
        stacked = pd.concat(
            [top, *(t.set_axis(top.columns, axis=1) for t in frames)], ignore_index=True
        )
        # Where the tables' categories differ, pandas turns codes back into quantities.
        return stacked.astype(dict.fromkeys(top.select_dtypes("category"), "category"))
    if sparse.issparse(top):
        return sparse.vstack([top, *map(sparse.csr_array, others)], format="csr")
    return np.vstack([top, *map(to_dense, others)])


def resized(matrix: sparse.csr_array, height: int, width: int) -> sparse.csr_array:
    """With empty rows and columns added. It shares its entries with ``matrix``."""
    offsets = np.pad(matrix.indptr, (0, height - matrix.shape[0]), "edge")
    return sparse.csr_array((matrix.data, matrix.indices, offsets), shape=(height, width))


def to_dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def n_bytes(table: Table | None) -> int:
    if isinstance(table, pd.DataFrame):
        return int(table.memory_usage().sum())
    if table is None or isinstance(table, np.ndarray):
        return 0 if table is None else table.nbytes
    return table.data.nbytes + table.indices.nbytes + table.indptr.nbytes


def squared_norms(matrix: Matrix) -> np.ndarray:
    """The squared length of each row."""
    if sparse.issparse(matrix):
        return (matrix * matrix).sum(axis=1)
    return np.einsum("ij,ij->i", matrix, matrix)
