"""The order and the spacing of a series' rows, as its index tells them."""

import numpy as np
import pandas as pd

# Months, half-months, days around a change of the clocks and late readings are all even enough.
_TOLERANCE = 0.25
_READABLE_SHARE = 0.9
# Sorting a table by its dates leaves its old row numbers behind, which are lower than any year.
_FIRST_YEAR = 1500

_AS_STEPS = "count each row as one step with X.reset_index(drop=True)"


def check_times(index: pd.Index) -> float | None:
    """Refuse times that do not rise in even steps. Returns the step in seconds, if it is known."""
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    readings = [index] if index.dtype.kind in "Mm" else _as_dates(index)
    if not readings:
        _check_numbers(index)
        return None
    # Where day and month can be told apart in no other way, the sound reading is the true one.
    faults = [_find_fault(times, index) for times in readings]
    if all(faults):
        convert = (
            ""
            if readings[0] is index
            else "Convert the index with pandas.to_datetime(X.index, format=...). "
        )
        problem, fix = max(faults, key=lambda fault: "spaced" in fault[0])
        raise ValueError(f"{problem} {convert}{fix}, or {_AS_STEPS}.")
    return float(np.median(_steps(readings[faults.index(())]))) if len(index) > 1 else None


def check_same_step(step: float | None, fitted: float | None) -> None:
    if step and fitted and not 0.5 < step / fitted < 1.9:
        now, before = (pd.Timedelta(seconds=round(each, 3)) for each in (step, fitted))
        raise ValueError(
            f"The times are {now} apart, but were {before} apart in fit. Resample the series to "
            "that step, or fit again."
        )


def _as_dates(index: pd.Index) -> list[pd.Index]:
    """Dates with a full year, in each way that nearly all of them can be read."""
    if index.inferred_type not in ("string", "date", "datetime", "mixed"):
        return []
    text = index.to_flat_index().map(str).str.strip()
    if np.mean(text.str.contains(r"\d{4}\D|\D\d{4}")) < _READABLE_SHARE:
        return []
    readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
    if readings[0].hasnans and not text.str.match(r"\d{4}-").any():
        options = {"format": "mixed", "utc": True, "errors": "coerce"}
        readings = [pd.to_datetime(text, dayfirst=first, **options) for first in (False, True)]
    return [times for times in readings if times.notna().mean() >= _READABLE_SHARE]


def _find_fault(times: pd.Index, index: pd.Index) -> tuple[str, ...]:
    """The problem and its fix, or nothing."""

    def row(is_faulty: np.ndarray, shift: int = 1) -> str:
        return repr(str(index[int(is_faulty.argmax()) + shift]))

    if times.hasnans:
        return f"The index has {row(times.isna(), 0)} among its times.", "Drop or correct that row"
    if times.has_duplicates:
        return f"The time {row(times.duplicated(), 0)} is repeated.", "Combine its rows"
    steps = _steps(times)
    if (steps < 0).any():
        problem = f"The rows are not in the order of their times, from {row(steps < 0)} on."
        return problem, "Put the oldest first with X.sort_index()"
    is_odd = (
        np.abs(steps - np.median(steps)) > _TOLERANCE * np.median(steps) if len(steps) else steps
    )
    # pandas knows calendars with regular holes, such as working days.
    if len(steps) > 1 and is_odd.any() and not (times.freq or pd.infer_freq(times)):
        problem = f"The times are not evenly spaced, first at {row(is_odd)}."
        return problem, "Add the missing ones as gaps with X.asfreq(...) or X.resample(...).mean()"
    return ()


def _steps(times: pd.Index) -> np.ndarray:
    return (times[1:] - times[:-1]).total_seconds().to_numpy()


def _check_numbers(index: pd.Index) -> None:
    """Years, and text such as "2024-W05" or "03/24", in which only the order can be judged."""
    if index.dtype.kind in "iuf":
        is_falling = index.is_monotonic_decreasing and index.min() >= _FIRST_YEAR
        is_wrong = not index.is_monotonic_increasing and (is_falling or index.name is not None)
    else:
        digits = index.to_flat_index().map(str).str.findall(r"\d+")
        numbers = [tuple(map(int, found)) for found in digits if found]
        # The largest unit stands first or last.
        orders = [numbers, [each[::-1] for each in numbers]]
        is_rising = any(order == sorted(order) for order in orders)
        is_wrong = not is_rising and any(order == sorted(order, reverse=True) for order in orders)
    if is_wrong:
        raise ValueError(
            f"The index runs from {index[0]} to {index[-1]}, so the rows seem not to be in the "
            "order of their times. Put the oldest first with X.iloc[::-1] or X.sort_index(). If "
            f"the index holds no times, {_AS_STEPS}."
        )
