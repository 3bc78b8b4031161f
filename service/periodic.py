"""A chore that repeats in the background and outlives its own failures."""

import threading
from collections.abc import Callable

from service.logs import log


class Periodic:
    def __init__(self, chore: Callable[[], object], seconds: float) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True)
        self._thread.start()

    def _repeat(self, chore: Callable[[], object], seconds: float) -> None:
        is_failing = False
        while not self._stopped.is_set():
            try:
                chore()
                is_failing = False
            except Exception as error:
                if not is_failing:  # Once for each outage.
                    log.warning("chore failed", chore=chore.__qualname__, exc_info=error)
                is_failing = True
            self._stopped.wait(seconds)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(2)
