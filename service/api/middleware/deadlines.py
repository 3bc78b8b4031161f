"""Deadlines for clients. uvicorn has one only for the pause between two requests."""

import fcntl
import resource
import struct
import termios
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.api.replies.problems import problem_reply
from service.errors import HeadersTooLarge, Problem, TimedOut

_HEAD_BYTES = 2**20
_MOST_FILES = 2**16
_FILES_KEPT_FREE = 256  # For the database, the storage and child processes.


def allow_many_connections() -> None:
    """Raise the limit on open files, which is often 1,024, as far as the system lets us."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))


def _most_connections() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(files - _FILES_KEPT_FREE, files // 2)


class DeadlineProtocol(HttpToolsProtocol):
    """The server calls `check_progress` on each one now and then, which spares every request a timer of its own."""

    _head_bytes: int | None = None  # While a request's line and headers are arriving.
    _progress: object = None
    _stalled_seconds = 0.0

    def connection_made(self, transport: Any) -> None:
        self._heard_at = self.loop.time()
        if len(self.connections) >= _most_connections():
            self._drop_quietest()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > _HEAD_BYTES:
                self._hang_up(HeadersTooLarge(f"The headers are over the limit of {_HEAD_BYTES:,} bytes."))

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def check_progress(self, since_last_check: float, timeout: float) -> None:
        """Hang up on a client that has kept the server waiting for `timeout` seconds."""
        previous, self._progress = self._progress, self._client_progress()
        is_stalled = self._progress is not None and self._progress == previous
        self._stalled_seconds = self._stalled_seconds + since_last_check if is_stalled else 0
        if self._stalled_seconds >= timeout:
            self._hang_up(TimedOut(f"The request stalled for {timeout:g} seconds (SHRINKAGE_CLIENT_TIMEOUT_SECONDS)."))

    def _client_progress(self) -> object:
        """A value that changes while the client does its part. None when it has nothing to do."""
        if self.transport.get_write_buffer_size():
            return "reply", self._unread_bytes()
        if self.timeout_keep_alive_task:
            return None
        if not self._is_answering:
            return "headers", self.cycle  # They have one deadline in all, so a trickle does not extend it.
        is_held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return ("body", self._heard_at) if self.cycle.more_body and not is_held_back else None

    @property
    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _unread_bytes(self) -> int:
        """The system buffers megabytes, so a slow reader's progress shows there long before it does here."""
        unread = self.transport.get_write_buffer_size()
        with suppress(OSError):
            queued = fcntl.ioctl(self.transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4))
            unread += struct.unpack("i", queued)[0]
        return unread

    def _drop_quietest(self) -> None:
        """Make room, or silent connections would use up the open files and lock everyone out."""
        quiet = [
            other
            for other in self.connections
            if isinstance(other, DeadlineProtocol) and (other.timeout_keep_alive_task or other._client_progress())
        ]
        if quietest := min(quiet, key=lambda other: other._heard_at, default=None):
            self.connections.discard(quietest)
            quietest._hang_up(TimedOut("The request stalled while the server was short of connections."))

    def _hang_up(self, problem: Problem) -> None:
        """Say why, if a request is under way and nothing else has been said."""
        is_owed_a_reply = not self.cycle.response_started if self._is_answering else self._head_bytes is not None
        if is_owed_a_reply and not self.transport.is_closing() and not self.transport.get_write_buffer_size():
            reply = problem_reply(problem)
            reply.headers["connection"] = "close"
            headers = b"".join(b"%s: %s\r\n" % header for header in reply.raw_headers)
            self.transport.write(STATUS_LINE[reply.status_code] + headers + b"\r\n" + reply.body)
            self.transport.close()  # Unlike `abort`, it sends what was written.
        else:
            self.transport.abort()
