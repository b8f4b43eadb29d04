"""Labels that reach the features: as a column, or through a supervised transformer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse

from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._arrays import Table, as_table, take_rows, to_dense
from sklearn_gsm.graph._blocks import draw_rows
from sklearn_gsm.preprocessing._gaps import column_name, find_gaps

_N_CHECKED = 1000
# Held-out rows have labels too, so the label column need not be blank on all the other rows.
_BLANK_SHARE, _UNLIKELY = 0.2, 1e-3
# A column in another code than y must repeat its values, or any ids would seem to decide y.
_ROWS_A_VALUE = 5
_N_FINGERPRINTS, _SAME_SHARE = 100, 0.9


def refuse_label_columns(
    table: Any,
    rows: np.ndarray,
    labels: np.ndarray,
    transform: Callable[[Table], Any] | None = None,
) -> None:
    """``labels`` are those of the table's ``rows``. A column that ``transform`` drops is fine."""
    for position, blank_row in _find_label_columns(table, rows, labels):
        examples = rows[~pd.Series(labels).duplicated()]
        if transform is None or _is_read(transform, table, examples, position, blank_row):
            raise ValueError(
                f"Column {column_name(table, position)} is the label: it gives y on the labelled "
                "rows, and is blank on rows without a label. A model would learn to read it, and "
                "then fail where it is needed. Leave it out of the features."
            )


def _is_read(
    transform: Callable[[Table], Any], table: Any, rows: np.ndarray, position: int, blank_row: int
) -> bool:
    """Whether blanking the column changes what ``rows`` are transformed into."""
    filled: Any = take_rows(table, rows)
    blanked = filled.tolil() if sparse.issparse(filled) else filled.copy()
    cells, source = (getattr(each, "iloc", each) for each in (blanked, table))
    cells[:, position] = source[blank_row, position]
    before, after = (to_dense(transform(as_table(each))) for each in (filled, blanked))
    return not pd.DataFrame(before).equals(pd.DataFrame(after))


def _find_label_columns(
    table: Table | None, rows: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Each column that gives the labels and is blank elsewhere, with a row in which it is blank.

    Blank is a gap or -1 and, in a column that equals y, also a word such as "unknown".
    """
    if table is None:
        return
    is_other = np.ones(table.shape[0], dtype=bool)
    is_other[rows] = False
    others, picked = np.flatnonzero(is_other), draw_rows(len(rows), _N_CHECKED)
    others, rows, labels = others[draw_rows(len(others), _N_CHECKED)], rows[picked], labels[picked]
    if not len(others) or len(pd.unique(labels)) < 2:
        return
    known, unknown = take_rows(table, rows), take_rows(table, others)
    for position in _suspects(known, unknown, labels):
        values, elsewhere = (pd.Series(_column(part, position)) for part in (known, unknown))
        is_equal = (values.to_numpy(object) == labels.astype(object)).all()
        if not (is_equal or _decides(values, labels)):
            continue
        # In a column that only goes with y, a new value other than -1 may be a real one.
        new = elsewhere[~elsewhere.isin(values)]
        markers = new.value_counts().index[:1] if is_equal and len(rows) >= _ROWS_A_VALUE else []
        is_marked = elsewhere.isin(new[new.isin([-1, *markers])]).to_numpy()
        is_blank = find_gaps(elsewhere.to_numpy()) | is_marked
        chance = (1 - is_blank.sum() / (len(rows) + len(others))) ** len(rows)
        if is_blank.all() or (is_blank.mean() >= _BLANK_SHARE and chance < _UNLIKELY):
            yield int(position), int(others[is_blank.argmax()])


def _suspects(known: Table, unknown: Table, labels: np.ndarray) -> np.ndarray:
    """The few columns worth a closer look, found without a loop over the columns."""
    if isinstance(known, sparse.csr_array):
        n_blank = find_gaps(unknown).sum(axis=0) + (unknown == -1).sum(axis=0)
        may_equal = labels.dtype.kind in "biuf" and known.sum(axis=0) == labels.sum()
    else:
        n_blank = (_with_gaps_as_minus_one(unknown) == -1).sum(axis=0)
        first = _with_gaps_as_minus_one(known[:_ROWS_A_VALUE]).astype(object)
        may_equal = (first == labels[:_ROWS_A_VALUE, None].astype(object)).all(axis=0)
    is_complete = find_gaps(known).sum(axis=0) == 0
    return np.flatnonzero(is_complete & (may_equal | (n_blank >= _BLANK_SHARE * unknown.shape[0])))


def _with_gaps_as_minus_one(table: Table) -> np.ndarray:
    values = np.asarray(table)
    return np.where(
        find_gaps(values), -1, values.astype(float if values.dtype.kind in "biuf" else object)
    )


def _column(table: Table, position: int) -> np.ndarray:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position].to_numpy(dtype=object)
    return to_dense(table[:, [position]]).ravel()


def _decides(values: pd.Series, labels: np.ndarray) -> bool:
    """Whether the values are the labels in another code, or finer ones."""
    codes = pd.factorize(values.astype(str))[0]
    n_values, n_pairs = codes.max() + 1, len(set(zip(codes, labels, strict=True)))
    return n_pairs == n_values and n_values * _ROWS_A_VALUE <= len(labels)


def describe_sources(graph: Graph, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Enough of the nodes whose labels a transformer read to know them in a later graph."""
    sampled = draw_rows(len(rows), _N_FINGERPRINTS)
    return {
        "ids": graph.node_ids.to_numpy()[rows],
        "sampled": sampled,
        "fingerprints": _fingerprints(graph, rows[sampled]),
    }


def find_sources(graph: Graph, sources: dict[str, np.ndarray]) -> np.ndarray:
    """The rows of those nodes.

    Another graph can reuse their ids, so nearly all must have kept their features or their edges.
    """
    rows = graph.node_ids.get_indexer(pd.Index(sources["ids"], tupleize_cols=False))
    sampled = rows[sources["sampled"]]
    if (sampled >= 0).any():
        found, before = _fingerprints(graph, sampled[sampled >= 0]), sources["fingerprints"]
        is_same = (found == before[sampled >= 0]) & (found != 0)
        if is_same.mean(axis=0).max() >= _SAME_SHARE:
            return rows[rows >= 0]
    return rows[:0]


def _fingerprints(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """For each row, hashes of its features and of its neighbours; 0 if the graph has no edges."""
    hashes = np.zeros((len(rows), 2), dtype=np.uint64)
    for place, table in enumerate([graph.features, graph.adjacency]):
        if table is not None:
            part = take_rows(table, rows)
            if isinstance(part, sparse.csr_array):
                part = part.tolil()
                contents = list(zip(part.rows, part.data, strict=True))
            else:
                contents = np.asarray(part).tolist()
            hashes[:, place] = [xxhash.xxh3_64_intdigest(str(row).encode()) for row in contents]
    return hashes
