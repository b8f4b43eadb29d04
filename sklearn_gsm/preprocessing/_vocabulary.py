"""Columns whose cells hold items: a category, the entries of a list, or the words of a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_gsm.preprocessing._categories import RULES, category_key, declared_apart
from sklearn_gsm.utils import LISTS, draw_rows, saved, with_tuples

FEW_CATEGORIES, MAX_ITEMS = 100, 2**16
_N_SAMPLED, _FEW_TEXTS = 2000, 20

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")
# A word is all but spaces and punctuation. The usual \w would cut Indic words at their vowel signs.
_WORD = "[^\\s!-/:-@\\[-^`{-~\u00a1-\u00bf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f]+"
_words = CountVectorizer(token_pattern=_WORD, lowercase=False).build_analyzer()
_letter_pairs = CountVectorizer(analyzer="char", ngram_range=(1, 2)).build_analyzer()


@saved("cell reader", "kind separator kept_apart keeps_whole rules")
@dataclass
class CellReader:
    """Cuts cells into items, which are text in one spelling. A gap is the item "".

    Attributes
    ----------
    kind : {"category", "list", "text"}
    separator : str
        What stands between the entries of a list that is written as text.
    kept_apart : list of str
        The spellings that are not merged with others.
    keeps_whole : bool
        Whether a text is also an item as a whole, as suits the name of a town.
    rules : int
        The version of the rules by which spellings are merged.
    """

    kind: str
    separator: str
    kept_apart: list[str]
    keeps_whole: bool = False
    rules: int = RULES

    @classmethod
    def fit(cls, column: pd.Series, allows_text: bool = True) -> Self:
        """Tell the kind of column. A declared categorical is one, unless its values hold "|"."""
        codes, cells = distinct_cells(column)
        sample = [cells[place] for place in draw_rows(len(cells), _N_SAMPLED)]
        texts = [cell for cell in sample if isinstance(cell, str) and cell.strip()]
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        reader = cls("category", "|", declared_apart(column))
        if any(isinstance(cell, LISTS) for cell in sample):
            return replace(reader, kind="list")
        if separator := _find_separator(texts, "|" if is_declared else "|;,"):
            return replace(reader, kind="list", separator=separator)
        if is_declared or not (allows_text and texts):
            return reader
        counts = np.bincount(codes[codes >= 0])
        repeats = bool(counts[counts > 1].sum() >= counts.sum() / 2)
        # A code such as "AB-12" has two words too, but no spaces, and comes again.
        has_words = (
            (" " in text.strip() or len(_cut_words(text)) > 5) if repeats else _cut_words(text)[1:]
            for text in texts[:200]
        )
        if np.mean([*map(bool, has_words)]) < 0.3 or (repeats and len(cells) <= _FEW_TEXTS):
            return reader
        return replace(reader, kind="text", keeps_whole=repeats)

    def read(self, column: pd.Series) -> tuple[sparse.csr_array, pd.Index]:
        """Which row holds which item, as zeros and ones, and the items in sorted order."""
        codes, cells = distinct_cells(column)
        apart = set(self.kept_apart)
        by_cell = [*(self._items(cell, apart) or [""] for cell in cells), [""]]
        columns, items = pd.factorize(np.array([*chain(*by_cell)], dtype=object), sort=True)
        offsets = np.cumsum([0, *map(len, by_cell)], dtype=np.int32)
        parts = (np.ones(len(columns), np.float32), columns.astype(np.int32), offsets)
        matrix = sparse.csr_array(parts, shape=(len(by_cell), len(items)))
        return matrix[codes], pd.Index(items, dtype=object)

    def _items(self, cell: Any, apart: set[str]) -> Sequence[str]:
        if isinstance(cell, LISTS):
            entries = [entry for entry in cell if isinstance(entry, LISTS) or pd.notna(entry)]
        elif self.kind == "list" and isinstance(cell, str):
            entries = _cut_list(cell, self.separator)
        else:
            key = category_key(cell, apart, self.rules)
            if self.kind != "text" or not key:
                return [key]
            return [*{*_cut_words(key), *[key] * self.keeps_whole}]
        return [*{category_key(entry, apart, self.rules) for entry in entries} - {""}]


@saved("vocabulary", "reader items has_other")
@dataclass
class Vocabulary:
    """A column for each of the ``items`` and, with ``has_other``, a last one for all others."""

    reader: CellReader
    items: np.ndarray
    has_other: bool

    @classmethod
    def fit(cls, column: pd.Series) -> tuple[Self, sparse.csr_array, str]:
        """The vocabulary, the encoded column, and why the column is of no use, or ""."""
        reader = CellReader.fit(column)
        matrix, items = reader.read(column)
        counts = np.bincount(matrix.indices, minlength=len(items))
        n_filled, seen = len(column) - counts[0], counts[1:]  # The gap sorts first.
        is_shared, flaw = (counts > 1) & (counts < len(column)), ""
        if not n_filled:
            flaw = "empty"
        elif len(column) > 1 and (seen == len(column)).all():
            flaw = "constant"
        elif n_filled > 1 and not ((seen > 1) & (seen < n_filled)).any() and (seen == 1).any():
            flaw = "all different"
        is_category = reader.kind == "category"
        is_kept = counts > 1 if is_category else is_shared
        # Among many categories that repeat, a later row may well have one that was seen once.
        if (is_category or reader.keeps_whole) and len(items) > FEW_CATEGORIES:
            is_kept = is_kept | ((counts == 1) & (seen[seen > 1].sum() >= 0.2 * n_filled))
        is_kept[np.argsort(-counts, kind="stable")[MAX_ITEMS:]] = False
        has_other = bool(is_category and counts[~is_kept].any()) or not is_kept.any()
        vocabulary = cls(reader, items[is_kept].to_numpy(), has_other)
        return vocabulary, vocabulary._arrange(matrix, items), flaw

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return len(self.items) + self.has_other

    def transform(self, column: pd.Series) -> sparse.csr_array:
        """Zeros and ones, of shape (n_rows, width)."""
        return self._arrange(*self.reader.read(column))

    def _arrange(self, matrix: sparse.csr_array, items: pd.Index) -> sparse.csr_array:
        places = pd.Index(self.items, dtype=object).get_indexer(items)
        places[places < 0] = len(self.items) if self.has_other else -1
        return move_columns(matrix, places, self.width)


def spellings_of(
    column: pd.Series, kept_apart: Sequence[str] = (), rules: int = RULES
) -> np.ndarray:
    """The ``category_key`` of each row, and "" for a gap."""
    codes, cells = distinct_cells(column)
    return np.array([*(category_key(c, kept_apart, rules) for c in cells), ""], dtype=object)[codes]


def move_columns(matrix: sparse.csr_array, places: np.ndarray, width: int) -> sparse.csr_array:
    """Column j goes to ``places[j]``, or is dropped if that is negative."""
    columns = places[matrix.indices]
    is_kept = columns >= 0
    offsets = np.append(0, is_kept.cumsum())[matrix.indptr].astype(np.int32)
    parts = (matrix.data[is_kept], columns[is_kept].astype(np.int32), offsets)
    moved = sparse.csr_array(parts, shape=(matrix.shape[0], width))
    moved.sum_duplicates()
    return moved


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """For each row the number of its cell, or -1 for a gap; and the cells, with lists as tuples."""
    try:
        codes, cells = pd.factorize(with_tuples(column))
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} holds values that are neither numbers, text nor flat lists "
            f"({error}). Expand it into several columns, as pandas.json_normalize does."
        ) from None
    return codes, cells.tolist()


def _cut_words(text: str) -> list[str]:
    if text.isascii():
        return _words(text)
    runs = _UNSPACED.findall(text)
    return [*_words(_UNSPACED.sub(" ", text)), *chain(*map(_letter_pairs, runs))]


def _cut_list(text: str, separator: str) -> list[str]:
    """A CSV file holds a list as Python prints it."""
    if _is_printed_list(text := text.strip()):
        return [entry.strip(" '\"") for entry in text[1:-1].split(",")]
    return text.replace(separator, "|").split("|")


def _is_printed_list(text: str) -> bool:
    return text[:1] == "[" and text[-1] == "]"


def _find_separator(texts: list[str], separators: str) -> str | None:
    """One whose entries are short. Between commas they must vary in number, and change places.

    So neither "Paris, France" nor the pair "3,5" is a list.
    """
    if texts and all(_is_printed_list(text.strip()) for text in texts):
        return None if {text.count(",") for text in texts} == {1} else "|"  # Pairs are intervals.
    for separator in separators:
        if not any(separator in text for text in texts):
            continue
        lists = [[entry.strip() for entry in text.casefold().split(separator)] for text in texts]
        firsts, later = {each[0] for each in lists}, [e for each in lists for e in each[1:]]
        if np.mean([entry.count(" ") for each in lists for entry in each]) > 2:
            continue
        # Names and titles hold a stray bar, or a comma, now and then.
        lengths = np.array([*map(len, lists)])
        is_common = np.mean(lengths > 1) >= 0.3
        recurs = np.mean([entry in firsts for entry in later]) >= 0.3
        may_be_decimal = lengths.max() == 2 and all(map(str.isdigit, later))
        if separator == "|" and (is_common or recurs):
            return separator
        if is_common and recurs and np.ptp(lengths) and not may_be_decimal:
            return separator
    return None
