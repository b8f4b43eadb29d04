"""Recognise columns of dates, months and times, and read them as seconds."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from sklearn_gsm.preprocessing._categories import unified
from sklearn_gsm.utils import draw_rows

ISO, _DURATION = "ISO8601", "duration"
_CLOCK = re.compile(r"(-?\d+ days? \+?)?\d\d?:[0-5]\d(:\d\d(\.\d+)?)?")
_MONTH = re.compile(r"(19|20)\d\d-\d\d|[A-Za-z]{3,9} (19|20)\d\d")
_MONTH_FORMATS = ["%Y-%m", "%B %Y", "%b %Y"]
_N_SAMPLED, _N_GUESSED, _DATE_SHARE = 1000, 12, 0.9
# With full stops, only the European form counts, since "1.2.10" is a version.
_SHORT_YEAR = re.compile(r"^(\d\d?([/ -])\w+\2|\d\d\.(?:0\d|1[0-2])\.)(\d\d)\b")


def find_date_formats(column: pd.Series) -> list[str]:
    """The formats that read the column, or none if it holds no dates."""
    if column.dtype.kind not in "MOU" or isinstance(column.dtype, pd.CategoricalDtype):
        return []
    if column.dtype.kind == "M":
        return [ISO] * bool(column.notna().any())
    known = column.dropna()
    guessed = [each for value in _spread(known, _N_GUESSED) for each in _guesses(str(value))]
    if not guessed:
        return []
    sample = _texts(_spread(known, _N_SAMPLED))
    if set(guessed) <= {_DURATION, *_MONTH_FORMATS}:  # Seasons look alike, but do not all fit.
        formats = list(dict.fromkeys(guessed))
        return formats if _parse(sample, formats).notna().all() else []
    orders = [
        list(dict.fromkeys([ISO, *(each for each in guessed if _order(each) in (None, order))]))
        for order in dict.fromkeys(filter(None, map(_order, guessed)))
    ] or [list(dict.fromkeys([ISO, *guessed]))]
    if all(_parse(sample, formats).notna().mean() < _DATE_SHARE for formats in orders):
        return []
    return orders[0] if len(orders) == 1 else _only_order(_texts(known).drop_duplicates(), orders)


def as_seconds(column: pd.Series, formats: list[str]) -> np.ndarray:
    """The seconds since 1970, with NaN for gaps."""
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True)).to_numpy(np.float64)
    texts = _texts(column.reset_index(drop=True))
    seconds = _parse(texts, [] if column.dtype.kind in "iuf" else formats)
    if seconds.isna().any():
        raise ValueError(
            f"Column {column.name!r} should hold dates, but has {texts[seconds.isna()].iloc[0]!r}. "
            "Convert it with pandas.to_datetime; errors='coerce' turns such cells into gaps."
        )
    return seconds.reindex(range(len(column))).to_numpy(np.float64)


def _guesses(text: str) -> list[str]:
    """The formats that one value may have. pandas guesses neither short years nor every "PM"."""
    if len(text) > 60 or not re.search(r"\d.*\d", text):
        return []
    if _CLOCK.fullmatch(text) or _MONTH.fullmatch(text):
        return [_DURATION] if ":" in text else _MONTH_FORMATS
    full, has_short_year = _SHORT_YEAR.subn(r"\g<1>20\3", unified(text))
    full, formats = re.sub(r"(?i)\bpm$", "AM", full), []
    with warnings.catch_warnings():  # It warns where only one order is possible.
        warnings.filterwarnings("ignore", "Parsing dates in")
        guesses = [guess_datetime_format(full, dayfirst) for dayfirst in (False, True)]
    for guess in filter(None, guesses):
        is_date = re.search(r"%[bB]|%m\W+%d|%d\W+%m", guess) and not re.match(r"%Y\W%d", guess)
        if is_date and "%Y" in guess:
            guess = re.sub(r"^[A-Z][a-z]{2},", "%a,", guess)  # It leaves a weekday as it stands.
            formats.append(guess.replace("%Y", "%y") if has_short_year else guess)
            if has_short_year and "%m" in guess:
                formats.append(re.sub(r"^%[dm](.)%[dm].%Y", r"%y\1%m\1%d", guess))
    # "May" is a whole name and a short one.
    return [*formats, *(each.replace("%B", "%b") for each in formats if "%B" in each)]


def _order(date_format: str) -> str | None:
    """What an all-numeric format starts with, unless that is a whole year."""
    return date_format[:2] if "%m" in date_format and date_format[:2] != "%Y" else None


def _only_order(texts: pd.Series, orders: list[list[str]]) -> list[str]:
    """The order of day, month and year that reads the most values, unless another differs."""
    readings = sorted(
        ((_parse(texts, formats), formats) for formats in orders), key=lambda r: r[0].isna().sum()
    )
    best, formats = readings[0]
    for seconds, other in readings[1:]:
        if seconds.count() == best.count() and not seconds.equals(best):
            raise ValueError(
                f"Column {texts.name!r} holds dates as text whose order of day and month is "
                f"unknown: {texts[seconds != best].iloc[0]!r} could be {formats[-1]} or "
                f"{other[-1]}. Convert them with pandas.to_datetime(..., format=...). If they "
                "are no dates, use astype('category')."
            )
    return formats


def _parse(texts: pd.Series, formats: Iterable[str]) -> pd.Series:
    """Each text by the first format that fits it; NaN if none does."""
    seconds = pd.Series(np.nan, texts.index)
    for each in formats:
        if (is_unread := seconds.isna().to_numpy()).any():
            seconds[is_unread] = _parse_by(texts[is_unread], each).to_numpy()
    return seconds


def _parse_by(texts: pd.Series, date_format: str) -> pd.Series:
    if date_format == _DURATION:
        full = texts.where(texts.str.count(":") > 1, texts + ":00")
        is_clock = texts.str.fullmatch(_CLOCK.pattern)
        return pd.to_timedelta(full.where(is_clock), errors="coerce").dt.total_seconds()
    return _seconds(pd.to_datetime(texts, format=date_format, utc=True, errors="coerce"))


def _seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()


def _spread(values: pd.Series, size: int) -> pd.Series:
    return values.iloc[draw_rows(len(values), size)]


def _texts(column: pd.Series) -> pd.Series:
    values = column.dropna().astype(str).str.strip()
    return values[values != ""]
