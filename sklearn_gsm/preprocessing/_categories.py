"""Which spellings in a column of categories are one value."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

# A second spelling is no slip of the hand from this many rows and this share of the value's on.
_COMMON_COUNT, _COMMON_SHARE = 3, 0.1
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\ufeff"))


def category_keys(
    column: pd.Series, kept_apart: Collection[str], unifies: bool = True
) -> np.ndarray:
    """Each value as text, and a gap as "". Only the spellings ``kept_apart`` stay as written."""

    def key(value: Any) -> str:
        text = _text(value)
        # No folded text starts with a space, so these keys are unlike all others.
        return f" {text}" if text in kept_apart else _folded(text, unifies)

    codes, values = pd.factorize(column)
    return np.array([*map(key, values), ""], dtype=object)[codes]


def declared_apart(column: pd.Series) -> list[str]:
    """The declared categories of a pandas Categorical that would otherwise be merged."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    texts = set(map(_text, column.cat.categories))
    counts = Counter(map(_folded, texts))
    return sorted(text for text in texts if text.strip() and counts[_folded(text)] > 1)


def doubtful_merges(column: pd.Series) -> Iterator[list[str]]:
    """The spellings of plain text that are merged, although more than one of them is common."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    by_key: dict[str, Counter[str]] = defaultdict(Counter)
    counts = column.value_counts()
    for value, count in counts[counts >= _COMMON_COUNT].items():
        by_key[_folded(text := _text(value))][text] += count
    for key, spellings in by_key.items():
        common = [text for text, n in spellings.items() if n >= _COMMON_SHARE * spellings.total()]
        if key and len(common) > 1:
            yield common


def _text(value: Any) -> str:
    is_whole = isinstance(value, Real) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def unified(text: str) -> str:
    """In one Unicode form, with single plain spaces and without characters of no width."""
    return " ".join(normalize("NFKC", text).translate(_INVISIBLE).split())


def _folded(text: str, unifies: bool = True) -> str:
    """Without letter case, outer spaces and the leading zeros of a number."""
    text = unified(text) if unifies else text
    text = text.strip().casefold()
    return (text.lstrip("0") or "0") if text.isdigit() else text
