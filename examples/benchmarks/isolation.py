"""Measure in a process of its own, so that no cache is warm and its peak memory is its own."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

MEBIBYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MEBIBYTE


def timed(function, *arguments):
    """The result, and its cost: seconds, the process's peak in MiB, and how far that rose."""
    before, start = peak_mebibytes(), time.perf_counter()
    result = function(*arguments)
    seconds, peak = time.perf_counter() - start, peak_mebibytes()
    return result, {"seconds": seconds, "memory": peak - before, "peak": peak}


def in_own_process(function, *arguments):
    context = multiprocessing.get_context("forkserver")
    # Imports are no part of anyone's time, nor is the one that torch's optimisers make late.
    context.set_forkserver_preload(["__main__", "torch._dynamo", "sklearn_gsm"])
    with ProcessPoolExecutor(1, mp_context=context) as process:
        return process.submit(function, *arguments).result()
