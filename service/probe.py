"""Ask something that may have frozen whether it works, without freezing with it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from service.errors import Problem, Unavailable, as_problem

Result = TypeVar("Result")


def in_thread(action: Callable[[], Result]) -> Future[Result]:
    """Unlike a pool's thread, this one queues behind nothing, and cannot keep the process from ending."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(action())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class Probe:
    """Callers share the check that is running, so however many there are, a frozen one holds a single thread."""

    def __init__(self, check: Callable[[], object], seconds: float, overdue_message: str) -> None:
        self._check, self._seconds, self._overdue_message = check, seconds, overdue_message
        self._running: Future[Problem | None] | None = None
        self._deadline = 0.0
        self._lock = threading.Lock()

    def start(self) -> Future[Problem | None]:
        with self._lock:
            if self._running is None or self._running.done():
                self._deadline = time.monotonic() + self._seconds
                self._running = in_thread(self._find_problem)
            return self._running

    def raise_if_overdue(self) -> None:
        if self._running and not self._running.done() and time.monotonic() > self._deadline:
            raise Unavailable(self._overdue_message)

    def confirm(self) -> None:
        """Raises unless the check passes in time."""
        outcome = self.start()
        wait([outcome], self._deadline - time.monotonic())
        self._conclude(outcome)

    async def confirm_async(self) -> None:
        self.raise_if_overdue()  # Each wait leaves a callback on the check, and a frozen one would collect them.
        outcome = self.start()
        await asyncio.wait([asyncio.wrap_future(outcome)], timeout=self._deadline - time.monotonic())
        self._conclude(outcome)

    def _find_problem(self) -> Problem | None:
        try:
            self._check()
        except Exception as error:
            return as_problem(error)
        return None

    def _conclude(self, outcome: Future[Problem | None]) -> None:
        if not outcome.done():
            raise Unavailable(self._overdue_message)
        if problem := outcome.result():
            raise Unavailable(str(problem))
