"""Spread work over the cores. Kernels and BLAS release the GIL, and BLAS keeps to one thread each."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import numpy as np

from service.machine import CORES

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 200_000  # Rough operations; below this, contending for the GIL costs more than it gains.


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    # Results are checked for being finite where they are used, so NumPy need not warn.
    return ThreadPoolExecutor(CORES, "fit", initializer=lambda: np.seterr(all="ignore"))


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], operations_each: float) -> list[Result]:
    """Results in the order of the items. The calling thread works too."""
    if operations_each < _WORTH_A_THREAD:
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(waiting)

    def drain() -> None:
        try:
            while True:
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                results[place] = work(item)
        finally:
            waiting.clear()  # After a failure, the other threads start nothing more.

    helpers = min(CORES, len(waiting)) - 1
    futures = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        wait(futures)
    for future in futures:
        future.result()
    return results
