"""Deadlines that work deep inside a fit can look at. Without one, the clock is never read."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from time import monotonic

_deadline = ContextVar("deadline", default=inf)


class OutOfTime(Exception):
    """Ends work that is of no use unless it is finished."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Set this thread's deadline, in place of any other. With ``inf`` there is none."""
    token = _deadline.set(inf if seconds == inf else monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_left() -> float:
    """The seconds until the deadline, which are negative after it."""
    return inf if (deadline := _deadline.get()) == inf else deadline - monotonic()


def check_time() -> None:
    """Raise ``OutOfTime`` once the deadline has passed."""
    if time_left() < 0:
        raise OutOfTime
