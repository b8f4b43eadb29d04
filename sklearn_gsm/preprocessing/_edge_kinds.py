"""Divide an edge table into relations: by its kinds, and by one column that changes their sense."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import EdgeTable
from sklearn_gsm.preprocessing._categories import declared_apart, merge_warnings
from sklearn_gsm.preprocessing._encoding import Encoding
from sklearn_gsm.preprocessing._vocabulary import spellings_of
from sklearn_gsm.utils import saved, thresholds, with_tuples

_QUANTILES, _N_ITEMS = [0.1, 0.25, 0.5, 0.75, 0.9], 20
_LEAST_Z, _LEAST_SHARE = 4.0, 0.02  # Few of a hundred useless splits reach this many errors.


@saved("edge kinds", "column keys names shares kept_apart")
@dataclass
class EdgeKinds:
    """The commonest values of ``edge_type``. If ``names`` has one more, that pools all others."""

    column: str
    keys: list[str]
    names: list[str]
    shares: np.ndarray
    kept_apart: list[str]

    @classmethod
    def fit(cls, kinds: pd.Series) -> Self:
        for message in merge_warnings(kinds):
            warnings.warn(message, stacklevel=2)
        keys = spellings_of(kinds, apart := declared_apart(kinds))
        counts = pd.Series(keys).value_counts().sort_index()
        counts = counts.sort_values(ascending=False, kind="stable")
        if len(counts) == 1:
            warnings.warn(
                f"The edge_type {kinds.name!r} is {'constant' if counts.index[0] else 'empty'}, so "
                "it tells no edges apart. Check how it was read, or leave it out.",
                stacklevel=2,
            )
        is_pooled = len(counts) > thresholds.MAX_EDGE_KINDS
        kept = counts[: thresholds.MAX_EDGE_KINDS - is_pooled]
        names = [f"{kinds.name}={_as_written(kinds, keys, key)}" for key in kept.index]
        names += [f"other {kinds.name}"] * is_pooled
        return cls(str(kinds.name), kept.index.tolist(), names, kept.to_numpy() / len(keys), apart)

    def transform(self, kinds: pd.Series) -> np.ndarray:
        """For each edge its place in ``names``, or -1 if its kind is unknown."""
        keys = spellings_of(kinds, self.kept_apart)
        places = pd.Index(self.keys, dtype=object).get_indexer(keys)
        is_absent = np.bincount(places + 1, minlength=len(self.keys) + 1)[1:] == 0
        unknown = [_as_written(kinds, keys, key) for key in pd.unique(keys[places < 0])[:5]]
        is_lost = is_absent & ((1 - self.shares) ** len(keys) < thresholds.UNLIKELY)
        if is_lost.any():
            place = is_lost.argmax()
            raise ValueError(
                f"The relation {self.names[place]!r} had {self.shares[place]:.0%} of the fitted "
                f"edges, but none of these {len(keys):,} is of that kind"
                + f"; they have the unknown kinds {unknown}" * bool(unknown)
                + ". Include those edges, spelt as in fit, or fit again without them."
            )
        if len(self.names) > len(self.keys):
            return np.where(places < 0, len(self.keys), places)
        if unknown:
            warnings.warn(
                f"{np.sum(places < 0):,} edge(s) have a {self.column!r} that fit did not see, such "
                f"as {unknown}, and are left out. To use them, fit again.",
                stacklevel=2,
            )
        return places


@saved("edge split", "position item threshold names")
@dataclass
class EdgeSplit:
    """Cuts the edges in two, where a number lies below a threshold or an item is present.

    ``position`` is that of the column in the edge table, and ``item`` is None for a number.
    """

    position: int
    item: int | None
    threshold: float
    names: list[str]

    @classmethod
    def find(
        cls, edges: EdgeTable, encoding: Encoding, kinds: np.ndarray, labels: np.ndarray
    ) -> Self | None:
        """The cut across which the labels at an edge's ends agree most differently, if clearly.

        ``labels`` has a centred row for each node, which is NaN if it has no label. Edges of one
        pair of nodes count as one observation, and edges are compared within their kind.
        """
        is_known = ~np.isnan(labels[:, 0])
        used = is_known[edges.sources] & is_known[edges.targets] & (edges.sources != edges.targets)
        some, kinds = edges[np.flatnonzero(used)], kinds[used]
        if not len(some) or some.columns is None:
            return None
        agreements = _centred(
            np.einsum("ij,ij->i", labels[some.sources], labels[some.targets]), kinds
        )
        low, high = np.sort([some.sources, some.targets], axis=0).astype(np.int64)
        pairs = pd.factorize(low * len(labels) + high)[0]
        columns = encoding.numbers(some.columns), encoding.items(some.columns)
        best, best_z = None, _LEAST_Z
        for split in cls._candidates(encoding, some.columns.columns, *columns):
            is_first = split.is_first(encoding, *columns)
            terms = np.bincount(pairs, _centred(is_first, kinds) * agreements)
            z = abs(terms.sum()) / max(np.linalg.norm(terms), 1e-12)
            if z > best_z and _LEAST_SHARE <= is_first.mean() <= 1 - _LEAST_SHARE:
                best, best_z = split, z
        return best

    @classmethod
    def _candidates(
        cls, encoding: Encoding, names: pd.Index, numbers: np.ndarray, items: list[sparse.csr_array]
    ) -> list[Self]:
        splits = []
        for position, values in zip(encoding.numeric.tolist(), numbers.T, strict=True):
            known = values[~np.isnan(values)]
            cuts = np.quantile(known, _QUANTILES, method="higher") if len(known) else known
            for cut in dict.fromkeys([0.0, *map(float, cuts)]):
                is_date = position in encoding.date_formats
                shown = f"{pd.Timestamp(cut, unit='s'):%Y-%m-%d}" if is_date else f"{cut:.4g}"
                sides = [f"{names[position]} {sign} {shown}" for sign in ("<", ">=")]
                splits.append(cls(position, None, cut, sides))
        for (position, vocabulary), matrix in zip(
            encoding.vocabularies.items(), items, strict=True
        ):
            counts = matrix.sum(axis=0)[: len(vocabulary.items)]
            for item in np.argsort(-counts, kind="stable")[:_N_ITEMS].tolist():
                value = vocabulary.items[item].strip()
                sides = [f"{names[position]} {sign} {value!r}" for sign in ("==", "!=")]
                splits.append(cls(position, item, 0.0, sides))
        return splits

    def is_first(
        self, encoding: Encoding, numbers: np.ndarray, items: list[sparse.csr_array]
    ) -> np.ndarray:
        """Whether each edge belongs to the first of the two ``names``. A gap does not."""
        if self.item is None:
            return numbers[:, np.searchsorted(encoding.numeric, self.position)] < self.threshold
        matrix = items[list(encoding.vocabularies).index(self.position)]
        return matrix[:, [self.item]].toarray()[:, 0] > 0


def _as_written(kinds: pd.Series, keys: np.ndarray, key: str) -> str:
    """The commonest spelling of a kind."""
    cell = with_tuples(kinds[keys == key]).value_counts(dropna=False).index[0]
    return "(blank)" if not key else cell.strip() if isinstance(cell, str) else key


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, values) / np.bincount(groups).clip(1))[groups]
