"""The order and the spacing of a series' rows, as its index tells them."""

from contextlib import suppress

import pandas as pd

from sklearn_gsm.graph._names import may_be_row_numbers

_AS_STEPS = "count each row as one step with X.reset_index(drop=True)"


def check_times(index: pd.Index) -> None:
    """Refuse times that do not rise in even steps. Text may be read in any way that does."""
    readings = _readings(index)
    rising = [times for times in readings if times.is_monotonic_increasing and times.is_unique]
    is_text = index.inferred_type in ("string", "categorical")
    convert = "Convert the index with pandas.to_datetime. " if is_text else ""
    if readings and not rising:
        raise ValueError(
            f"The rows are not in the order of their times, the oldest first, each once. {convert}"
            f"Use X.sort_index() or, if the index holds no times, {_AS_STEPS}."
        )
    if rising and not any(map(_is_even, rising)):
        raise ValueError(
            f"The times are not evenly spaced. {convert}Add the missing ones as gaps with "
            f"X.asfreq(...), or {_AS_STEPS}."
        )


def _readings(index: pd.Index) -> list[pd.Index]:
    """The index as times or as numbers, in each way that it can be read."""
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if isinstance(index, pd.PeriodIndex):
        return [index.to_timestamp()]
    if isinstance(index, pd.MultiIndex):  # Such as year and month.
        return [index] if all(level.dtype.kind in "iufMm" for level in index.levels) else []
    if index.dtype.kind in "iufMm":
        # Sorting a table by its dates leaves its old row numbers behind, which say nothing.
        return [] if may_be_row_numbers(index, len(index)) else [index]
    if index.inferred_type not in ("string", "date", "datetime"):
        return []
    text, readings = index.astype(str).str.strip(), []
    # Days are even on the local clock, and hours in UTC, when summer time begins or ends.
    for form in (text, text.str.replace(r"(?<=:\d\d)[+-]\d\d:?\d\d$", "", regex=True)):
        with suppress(ValueError):
            readings.append(pd.to_datetime(form, format="ISO8601", utc=True))
    if readings:
        return readings
    with suppress(ValueError):
        return [pd.Index(pd.to_numeric(text))]
    for day_first in (False, True):
        with suppress(ValueError):
            readings.append(pd.to_datetime(text, format="mixed", dayfirst=day_first, utc=True))
    return readings


def _is_even(times: pd.Index) -> bool:
    """Numbers such as 202412 and 202501 have no spacing that can be judged."""
    is_times = isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex)
    return not is_times or len(times) < 3 or times.inferred_freq is not None
