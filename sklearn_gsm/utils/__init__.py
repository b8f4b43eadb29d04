"""General helpers: arrays, blocks of rows, names, limits, the cache and the saved form."""

from sklearn_gsm.utils._arrays import (
    LISTS,
    Matrix,
    Table,
    as_column,
    as_csr,
    as_frame,
    as_native,
    as_table,
    column_name,
    is_mask,
    is_polars,
    n_bytes,
    resized,
    squared_norms,
    stack_rows,
    take_rows,
    to_dense,
    with_tuples,
)
from sklearn_gsm.utils._blocks import (
    Features,
    LazyRows,
    draw_rows,
    in_memory,
    map_rows,
    row_blocks,
    row_hashes,
    row_sample,
    sample_size,
    shared_rows,
)
from sklearn_gsm.utils._cache import adding_to_cache, cache_info, cached, clear_cache, digest
from sklearn_gsm.utils._deadline import OutOfTime, check_time, time_left, time_limit
from sklearn_gsm.utils._limits import check_addressable, check_memory
from sklearn_gsm.utils._names import (
    check_order,
    check_same_columns,
    column_labels,
    is_plain,
    is_reordered,
    may_be_row_numbers,
    row_names,
)
from sklearn_gsm.utils._pickling import PickledByPublicName, new_instance
from sklearn_gsm.utils._saving import from_plain, kind_of, saved, tagged, to_plain
