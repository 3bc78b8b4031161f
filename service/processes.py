"""Warm child processes for work that must be stoppable, or must not hold the server's GIL.

Children are forked from a small server process that has already imported and warmed everything, so
replacing one that was killed costs milliseconds.
"""

import atexit
import multiprocessing
import multiprocessing.forkserver
import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import psutil
from structlog.contextvars import bound_contextvars, get_contextvars

from service.errors import Unavailable
from service.logs import configure_logs, log, reported

_CONTEXT = multiprocessing.get_context("forkserver")
_TICK_SECONDS = 0.2
# The server gets the processor first. Jobs yield less, or on a shared machine they would run into their timeouts.
JOB_NICENESS, HELPER_NICENESS = 5, 10
_parent: Connection | None = None
_sending = threading.Lock()
Result = TypeVar("Result")


class ChildDied(Unavailable):
    pass


def start_forkserver(modules: list[str]) -> None:
    """Returns at once; the modules are imported meanwhile."""
    atexit.register(_kill_children)
    _CONTEXT.set_forkserver_preload(modules)
    multiprocessing.forkserver.ensure_running()


def _kill_children() -> None:
    """On exit, multiprocessing would wait for children that ignore its SIGTERM. This runs before it does."""
    for child in multiprocessing.active_children():
        child.kill()


def tell_parent(*news: object) -> None:
    """From inside a child: pass news to the `watch` of the call that is running."""
    if _parent:
        with _sending:
            _parent.send(("news", news))


def _serve(connection: Connection, scratch: str, log_level: int, niceness: int) -> None:
    global _parent
    configure_logs(log_level)
    _parent, tempfile.tempdir = connection, scratch
    os.nice(niceness)  # Before any thread starts: on Linux each has its own.
    for number in (signal.SIGINT, signal.SIGTERM):  # Sent to the whole group, but the parent decides.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            with bound_contextvars(**connection.recv()):  # Its log lines name the caller's request or job.
                connection.send(_answer(connection.recv_bytes()))


def _answer(call: bytes) -> tuple[str, Any]:
    try:
        work = pickle.loads(call)  # Loading an argument may itself fail.
        return "result", work()
    except Exception as error:
        return "problem", reported(error)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


class Child:
    def __init__(self, scratch: Path, niceness: int) -> None:
        self._connection, theirs = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(
            target=_serve, args=(theirs, str(scratch), log.get_effective_level(), niceness), daemon=True
        )
        try:
            self._process.start()
            # multiprocessing loses track of a child whose fork server died; psutil does not.
            self._handle = psutil.Process(self._process.pid)
        except (EOFError, OSError, psutil.Error):
            raise ChildDied("A process for the work could not be started. Try again shortly.") from None
        finally:
            theirs.close()
        self._is_busy = False

    @property
    def is_usable(self) -> bool:
        return not self._is_busy and not self._connection.poll()

    @property
    def memory_bytes(self) -> int:
        with suppress(psutil.Error):
            return int(self._handle.memory_info().rss)
        return 0

    def call(self, work: Callable[[], Result], watch: Callable[..., None] = lambda: None) -> Result:
        """`watch` gets each piece of news, and a bare call each tick. It may raise."""
        call = pickle.dumps(work)  # If this fails, the child is not to blame.
        self._is_busy = True
        with self._noticing_death():
            self._connection.send(get_contextvars())
            self._connection.send_bytes(call)
        content: Any
        while True:
            with self._noticing_death():
                kind, content = self._connection.recv() if self._connection.poll(_TICK_SECONDS) else ("news", ())
            if kind != "news":
                break
            watch(*content)
        self._is_busy = False
        if kind == "problem":
            raise content
        return content

    @contextmanager
    def _noticing_death(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise ChildDied(f"The process doing the work {self._fate()}.") from None

    def _fate(self) -> str:
        self._process.join(1)
        code = self._process.exitcode or 0
        if code >= 0:
            return "ended unexpectedly"
        hint = ", which often means that memory ran out" if code == -signal.SIGKILL else ""
        return f"was killed by {signal.Signals(-code).name}{hint}"

    def kill(self) -> None:
        """Along with any process that it has started."""
        family = [self._handle]
        with suppress(psutil.Error):
            family += self._handle.children(recursive=True)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._connection.close()


class ChildPool:
    """Lends up to `size` children at once, and keeps up to `kept` warm in between."""

    def __init__(self, scratch: Path, size: int, kept: int, niceness: int) -> None:
        self._niceness = niceness
        self._scratch, self._kept = scratch, kept
        self._free = threading.Semaphore(size)
        self._idle: list[Child] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Child]:
        """A child that is left in the middle of a call is killed."""
        with self._free:
            child = self._take()
            try:
                yield child
            finally:
                with self._lock:
                    if child.is_usable and len(self._idle) < self._kept:
                        self._idle.append(child)
                    else:
                        child.kill()

    def _take(self) -> Child:
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).is_usable:
                    return child
                child.kill()
        return Child(self._scratch, self._niceness)

    def warm_up(self, work: Callable[[], object]) -> None:
        with ExitStack() as borrowed:
            for _ in range(self._kept):
                borrowed.enter_context(self.borrow()).call(work)
