"""Spread work over the cores. Kernels and BLAS release the GIL, and BLAS keeps to one thread each."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import numpy as np
from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = cpu_count()
_WORTH_A_THREAD = 200_000  # Rough operations; below this, contending for the GIL costs more than it gains.


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    # Results are checked for being finite where they are used, so NumPy need not warn.
    return ThreadPoolExecutor(THREADS, "fit", initializer=lambda: np.seterr(all="ignore"))


def spread(work: Callable[[Item], Result], items: Iterable[Item], operations_each: float) -> list[Result]:
    if operations_each < _WORTH_A_THREAD:
        return list(map(work, items))
    futures = [_pool(os.getpid()).submit(work, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
        wait(futures)
