"""Link the rows that share a key, through one further node for each of its values.

A value that m rows hold then costs m edges and not m², and every operator works as on any graph.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import Relation, mean_operator, same_entries
from sklearn_gsm.preprocessing._categories import EXACT, merge_warnings
from sklearn_gsm.preprocessing._recognition import features_agree, find_ids
from sklearn_gsm.preprocessing._scaling import ROW_LENGTH
from sklearn_gsm.preprocessing._vocabulary import CellReader, move_columns
from sklearn_gsm.utils import (
    Matrix,
    as_csr,
    draw_rows,
    is_plain,
    resized,
    row_hashes,
    saved,
    stack_rows,
    thresholds,
)

_SAME_KEYS_SHARE, _N_COMPARED = 0.9, 200


class Holdings(NamedTuple):
    """Which row holds which of a key's values: the fitted values first, then any new ones."""

    matrix: sparse.csr_array
    values: np.ndarray


@saved("key", "name columns reader values holders")
@dataclass
class Key:
    """One relation of ``link_by``. ``holders`` has a 1 where a fitted row holds a value."""

    name: str
    columns: list[str]
    reader: CellReader
    values: np.ndarray
    holders: sparse.csr_array

    @classmethod
    def fit(cls, name: str, table: pd.DataFrame) -> Self:
        column = _pooled(table).rename(name)
        reader = replace(CellReader.fit(column, allows_text=False), kind="list")
        if is_declared := any(isinstance(each, pd.CategoricalDtype) for each in table.dtypes):
            reader = replace(reader, separator="|", kept_apart=[], rules=EXACT)
        matrix, values = _read(reader, column, len(table))
        if np.bincount(matrix.indices).max(initial=0) < 2:
            cause = (
                f"its {len(values):,} values are all different" if len(values) else "it is empty"
            )
            raise ValueError(
                f"No two rows share a value of the key {name!r}: {cause}. So it links nothing. "
                "Leave it out of link_by=. To link rows by values that recur in other columns, "
                f"pool those: link_by={{{name!r}: ['one', 'other']}}."
            )
        for message in [] if is_declared else merge_warnings(column):
            warnings.warn(message, stacklevel=2)
        return cls(name, list(map(str, table.columns)), reader, values.to_numpy(), matrix)

    @property
    def holdings(self) -> Holdings:
        """Those of the fitted rows."""
        return Holdings(self.holders, self.values)

    def read(self, table: pd.DataFrame) -> Holdings:
        """Match a later table's values with the fitted ones."""
        if set(map(str, table.columns)) != set(self.columns):
            raise ValueError(
                f"The relation {self.name!r} was fitted on the columns {self.columns}, but this "
                f"graph has {list(table.columns)}. Build it with the same link_by=."
            )
        matrix, values = _read(self.reader, _pooled(table), len(table))
        places = pd.Index(self.values, dtype=object).get_indexer(values)
        is_new = places < 0
        places[is_new] = len(self.values) + np.arange(is_new.sum())
        every = np.append(self.values, values[is_new].to_numpy())
        return Holdings(move_columns(matrix, places, len(every)), every)

    def check(self, holdings: Holdings, rows: np.ndarray) -> None:
        """Say so if ``rows``, which fit did not see, hold nothing or only unknown values."""
        sizes, matrix = np.bincount(self.holders.indices), holdings.matrix[rows]
        share_filled = np.mean(np.diff(self.holders.indptr) > 0)
        if (
            len(rows) >= 5
            and not matrix.nnz
            and (1 - share_filled) ** len(rows) < thresholds.UNLIKELY
        ):
            raise ValueError(
                f"The key {self.name!r} is empty in all {len(rows):,} new rows, but was filled in "
                f"{share_filled:.0%} of the fitted ones. Check how it was read or joined."
            )
        found = np.unique(matrix.indices)
        is_unlikely = len(found) >= 20 and np.mean(sizes == 1) ** len(found) < thresholds.UNLIKELY
        if is_unlikely and found[0] >= len(self.values):
            warnings.warn(
                f"None of the {len(found):,} values of the key {self.name!r} in the new rows was "
                f"seen in fit: they are like {holdings.values[found[0]]!r}, and the fitted ones "
                f"like {self.values[0]!r}. If they are not all new, spell them as in fit.",
                stacklevel=2,
            )


class KeyedGraph(NamedTuple):
    """Its nodes are the given rows, the ``absent`` fitted rows, and each key's values."""

    features: Matrix
    relations: list[Relation]
    fitted_nodes: np.ndarray
    absent: np.ndarray


@saved("key links", "keys features ids size_means size_scales")
@dataclass
class KeyLinks:
    """The keys of a fit, with the scaled features and the ids of its rows.

    Fitted rows that a later table lacks are put back behind it. So a wholly new table is predicted
    just as if it had been added to the fitted one.
    """

    keys: list[Key]
    features: Matrix
    ids: np.ndarray
    size_means: np.ndarray
    size_scales: np.ndarray

    @classmethod
    def fit(cls, keys: list[Key], features: Matrix, ids: pd.Index, gain: float) -> Self:
        """``gain`` is that of the scaling. A column of sizes counts like one more column."""
        links = cls(keys, features, ids.to_numpy(), np.zeros(0), np.zeros(0))
        sizes = np.hstack([_size_columns(key, key.holders) for key in keys])
        links.size_means = sizes.mean(axis=0)
        spread = ROW_LENGTH / np.sqrt(sizes.shape[1] + (ROW_LENGTH / gain) ** 2)
        links.size_scales = np.where(np.ptp(sizes, axis=0) > 0, sizes.std(axis=0), 1) / spread
        return links

    @property
    def column_names(self) -> list[str]:
        """What each of the columns that ``attach`` adds stands for."""
        widths = (_size_columns(key, key.holders[:1]).shape[1] for key in self.keys)
        return [
            f"rows with the same {key.name}"
            for key, width in zip(self.keys, widths, strict=True)
            for _ in range(width)
        ]

    def read(self, tables: Mapping[str, pd.DataFrame]) -> list[Holdings]:
        """The holdings of a later graph's rows."""
        return [key.read(tables[key.name]) for key in self.keys]

    def is_unchanged(self, holdings: Sequence[Holdings]) -> bool:
        """Whether each row holds what the fitted row of that number held."""
        pairs = zip(self.keys, holdings, strict=True)
        return all(same_entries(key.holders, each.matrix) for key, each in pairs)

    def find_rows(
        self, holdings: Sequence[Holdings], features: Matrix, ids: pd.Index
    ) -> np.ndarray:
        """For each row of a graph with nothing but keys, its number in the fit, or -1.

        Labels reach a row only through its keys, so this hands no row another's label. It decides
        which fitted rows are put back. Row numbers count as ids only if the features agree too.
        """
        fitted, given = [key.holders for key in self.keys], [matrix for matrix, _ in holdings]
        by_id = find_ids(self.ids, ids)
        rows = np.flatnonzero(by_id >= 0)
        indexes = (pd.Index(each, tupleize_cols=False) for each in (self.ids, ids.to_numpy()))
        has_ids, earlier = not any(map(is_plain, indexes)), _hashes(fitted)[by_id]
        if len(rows) and np.mean((earlier == _hashes(given))[rows]) >= _SAME_KEYS_SHARE:
            some = rows[draw_rows(len(rows), _N_COMPARED)]
            now, before = features[some], self.features[by_id[some]]
            if (
                has_ids
                or np.array_equal(row_hashes(now), row_hashes(before))
                or features_agree(now, before)
            ):
                return by_id
        # The fitted table may be there in another order, and without its ids.
        before, now = _hashes([*fitted, self.features]), _hashes([*given, features])
        by_content = _numbered(before).get_indexer(_numbered(now))
        is_there = not has_ids and np.sum(by_content >= 0) >= 0.99 * len(before)
        return by_content if is_there else np.full(len(now), -1)

    def attach(
        self,
        features: Matrix,
        relations: Sequence[Relation],
        holdings: Sequence[Holdings],
        numbers: np.ndarray,
    ) -> KeyedGraph:
        """Add the nodes for the values. ``numbers`` has each row's number in the fit, or -1.

        A row gains columns for how many rows share its keys, and a value has its rows' mean.
        """
        absent = np.delete(np.arange(len(self.ids)), numbers[numbers >= 0])
        matrices = [matrix for matrix, _ in holdings]
        if len(absent):
            features = stack_rows(features, self.features[absent])
            matrices = [
                sparse.vstack([m, resized(key.holders[absent], len(absent), m.shape[1])], "csr")
                for key, m in zip(self.keys, matrices, strict=True)
            ]
        sizes = np.hstack([*map(_size_columns, self.keys, matrices, strict=True)])
        sizes = ((sizes - self.size_means) / self.size_scales).astype(np.float32)
        if sparse.issparse(features):
            features = sparse.hstack([features, sparse.csr_array(sizes)], format="csr")
        else:
            features = np.hstack([features, sizes])
        features = stack_rows(features, *(mean_operator(m.T.tocsr()) @ features for m in matrices))
        size, start, fitted_start = features.shape[0], len(sizes), len(self.ids)
        relations = [replace(r, adjacency=resized(r.adjacency, size, size)) for r in relations]
        fitted_nodes = [numbers, absent]
        for key, matrix in zip(self.keys, matrices, strict=True):
            places = np.arange(matrix.shape[1])
            edges = resized(move_columns(matrix, start + places, size), size, size)
            relations.append(Relation(as_csr(edges + edges.T, np.float32), key.name, True, True))
            fitted_nodes.append(np.where(places < len(key.values), fitted_start + places, -1))
            start, fitted_start = start + len(places), fitted_start + len(key.values)
        return KeyedGraph(features, relations, np.concatenate(fitted_nodes), absent)

    def added_ids(self, holdings: Sequence[Holdings], absent: np.ndarray) -> np.ndarray:
        """Names for the nodes that ``attach`` adds, such as "user=ann"."""
        pairs = zip(self.keys, holdings, strict=True)
        names = [f"{key.name}=" + each.values for key, each in pairs]
        return np.concatenate([self.ids[absent].astype(object), *names])


def _pooled(table: pd.DataFrame) -> pd.Series:
    """The columns one below the other. Beside floats, large integers would be rounded."""
    table = table if len(set(table.dtypes)) == 1 else table.astype(object)
    return pd.concat([column for _, column in table.items()], ignore_index=True)


def _read(reader: CellReader, pooled: pd.Series, n_rows: int) -> tuple[sparse.csr_array, pd.Index]:
    """Which row holds which value in any of the pooled columns. A gap is no value."""
    matrix, values = reader.read(pooled)
    rows, columns = matrix[:, 1:].nonzero()
    entries = np.ones(len(rows), dtype=bool), (rows % n_rows, columns)
    held = sparse.csr_array(entries, shape=(n_rows, len(values) - 1))
    return as_csr(held, np.float32), values[1:]


def _size_columns(key: Key, matrix: sparse.csr_array) -> np.ndarray:
    """The log number of rows with a row's value; of several, its mean, extremes and count.

    The other rows count per fitted row, or every value would seem commoner as the table grows.
    """
    logs, shrinkage = matrix.copy(), min(key.holders.shape[0] / matrix.shape[0], 1)
    logs.data = np.log(2 + shrinkage * (np.bincount(matrix.indices)[matrix.indices] - 1))
    counts, totals = np.diff(matrix.indptr), logs.sum(axis=1)
    columns = [totals / np.maximum(counts, 1)]
    if np.diff(key.holders.indptr).max() > 1:
        for extreme in (np.minimum, np.maximum):
            columns.append(np.zeros(len(counts)))
            columns[-1][counts > 0] = extreme.reduceat(logs.data, logs.indptr[:-1][counts > 0])
        columns.append(np.log1p(counts))
    return np.column_stack(columns)


def _hashes(matrices: Iterable[Matrix]) -> np.ndarray:
    by_key = pd.DataFrame(dict(enumerate(map(row_hashes, matrices))))
    return pd.util.hash_pandas_object(by_key, index=False).to_numpy()


def _numbered(hashes: np.ndarray) -> pd.Index:
    """Equal hashes are told apart by how many came before."""
    return pd.Index(hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64))
