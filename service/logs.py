"""Structured logs: one JSON object a line on stderr, never holding a key or a cell."""

import logging
import os
import threading
import traceback
import warnings
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import structlog

from service.errors import Problem, as_problem

log = structlog.get_logger()


def reported(error: BaseException) -> Problem:
    """What to tell the caller. An error that nobody foresaw also goes to the log."""
    if not isinstance(error, Problem):
        log.error("unexpected failure", exc_info=error)
    return as_problem(error)


class _Stderr:
    """Drops what it cannot write: a full disk or a closed pipe must not fail the work being logged."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, line.encode())

    def flush(self) -> None:
        pass


def _describe_failure(_: object, __: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """Where an exception came from, without its message, which may quote a caller's data."""
    info = event.pop("exc_info", None)
    if error := info[1] if isinstance(info, tuple) else info:
        frames = traceback.extract_tb(error.__traceback__)[-12:]
        event["failure"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        event["failure"].append(type(error).__name__)
    return event


def configure_logs(level: str | int) -> None:
    steps: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.contextvars.merge_contextvars,
        _describe_failure,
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
    warnings.showwarning = lambda _, kind, file, line, *__: log.warning(kind.__name__, source=f"{file}:{line}")
