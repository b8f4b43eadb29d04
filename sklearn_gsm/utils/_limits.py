"""Refuse early what cannot work."""

import psutil

# Indices are int32, and each node may get a self-loop.
MAX_INDEX = 2**31 - 1


def check_addressable(count: int, what: str) -> None:
    if count > MAX_INDEX:
        raise ValueError(
            f"{what} would need indices up to {count:,}, past the limit of {MAX_INDEX:,}. Use a "
            "part of the graph."
        )


def check_memory(n_bytes: float, what: str, fix: str) -> None:
    """``n_bytes`` should be a lower bound, so that nothing that could work is refused."""
    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise MemoryError(
            f"{what} would need at least {n_bytes / 2**30:,.0f} GiB, but this machine has "
            f"{total / 2**30:,.0f} GiB. {fix}"
        )
