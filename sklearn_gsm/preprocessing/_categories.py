"""Which spellings in a column of categories are one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from numbers import Real
from typing import Any
from unicodedata import normalize

import pandas as pd

from sklearn_gsm.utils import with_tuples

# A second spelling is no slip of the hand from this many rows and this share of the value's on.
_COMMON_COUNT, _COMMON_SHARE = 3, 0.1
# A saved model keeps the rules of its format: 2 unifies Unicode, and 3 drops the idle endings too.
EXACT, RULES = 0, 3
_IDLE_ENDING = re.compile(r"(?<=\w)\.$|(?<=\d) 00:00:00$|(?:(?<=^\d)|(?<=\d\d))\.0$")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\ufeff"))


def category_key(value: Any, kept_apart: Collection[str] = (), rules: int = RULES) -> str:
    """The value as text in one spelling. Only the spellings ``kept_apart`` stay as written."""
    text = _text(value)
    # No folded text starts with a space, so these keys are unlike all others.
    return f" {text}" if text in kept_apart else _folded(text, rules)


def declared_apart(column: pd.Series) -> list[str]:
    """The declared categories of a pandas Categorical that would otherwise be merged."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    texts = set(map(_text, column.cat.categories))
    counts = Counter(map(_folded, texts))
    return sorted(text for text in texts if text.strip() and counts[_folded(text)] > 1)


def merge_warnings(column: pd.Series) -> list[str]:
    """A message if the column has spellings that may not mean the same."""
    groups = list(_doubtful_merges(column))
    message = (
        f"In column {column.name!r}, each of these groups of spellings is read as one value: "
        f"{groups[:5]}. If they differ in meaning, keep them apart with astype('category'). "
        "If not, spell them alike."
    )
    return [message] if groups else []


def _doubtful_merges(column: pd.Series) -> Iterator[list[str]]:
    """The spellings of plain text that are merged, although more than one of them is common."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    by_key: dict[str, Counter[str]] = defaultdict(Counter)
    if column.dtype.kind in "biufM":
        return
    counts = with_tuples(column).value_counts()
    for value, count in counts[counts >= _COMMON_COUNT].items():
        by_key[_folded(text := _text(value))][text] += count
    for key, spellings in by_key.items():
        common = [text for text, n in spellings.items() if n >= _COMMON_SHARE * spellings.total()]
        if key and len(common) > 1:
            yield common


def _text(value: Any) -> str:
    if type(value) in (str, int):
        return str(value)
    is_whole = isinstance(value, Real) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def unified(text: str) -> str:
    """In one Unicode form, with single plain spaces and without characters of no width."""
    text = text if text.isascii() else normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def _folded(text: str, rules: int = RULES) -> str:
    """Without letter case, outer spaces, leading zeros, and a final full stop, ".0" or midnight."""
    text = (unified(text) if rules >= 2 else text).strip()
    if rules == EXACT:
        return text
    if rules >= 3 and text.endswith((".", ".0", ":00")):
        text = _IDLE_ENDING.sub("", text)
    return (text.lstrip("0") or "0") if text.isdigit() else text.casefold()
