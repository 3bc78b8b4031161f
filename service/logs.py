"""Structured logs: one JSON object a line on stderr, never holding a key or a cell."""

import logging
import os
import threading
import traceback
from collections.abc import MutableMapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import structlog

log = structlog.get_logger()
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Stderr:
    """Drops what it cannot write: a full disk or a closed pipe must not fail the work being logged."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, line.encode())

    def flush(self) -> None:
        pass


def describe_failure(error: BaseException) -> list[str]:
    """Where an exception came from, without its message, which may quote a caller's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return [
        *(f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames[-12:]),
        type(error).__name__,
    ]


def _add_context(_: object, __: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if current := request_id.get():
        event["request_id"] = current
    info = event.pop("exc_info", None)
    if error := info[1] if isinstance(info, tuple) else info:
        event["failure"] = describe_failure(error)
    return event


def configure_logs(level: str) -> None:
    steps: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _add_context,
    ]
    render = structlog.processors.JSONRenderer()
    stderr: Any = _Stderr()
    structlog.configure(
        processors=[*steps, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=steps, processor=render))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # Or it adds a plain-text one.
    threading.excepthook = lambda failure: log.error("thread failed", exc_info=failure.exc_value)
