"""Connections to SQLite and PostgreSQL, and how long each wait on them may last.

The longest chain is a pooled connection that does not answer, then a new one that does not open: 7 seconds.
"""

import sqlite3
import time
from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa

CONNECT_SECONDS, _ANSWER_SECONDS = 3, 4
_TURN_SECONDS = 7  # For a connection from the pool, or for SQLite's write lock.
_PATIENT_SECONDS = 7 * 86_400
_RECONNECT_SECONDS = 0.25


class PostgresConnection(psycopg.Connection):
    """A frozen server enforces no statement timeout, and its machine still answers TCP's keepalives."""

    answer_seconds: float | None = _ANSWER_SECONDS

    def wait(self, *arguments: Any, **options: Any) -> Any:
        if "timeout" in options:  # Waiting for notifications, where silence is normal.
            return super().wait(*arguments, **options)
        options["timeout"] = self.answer_seconds
        try:
            return super().wait(*arguments, **options)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.close()  # The answer is still to come, so the connection is of no more use.
            raise


def hasty_engine(url: sa.URL, size: int, before_connecting: Callable[[], None]) -> sa.Engine:
    """One that raises during an outage."""

    def connect(options: dict[str, Any]) -> PostgresConnection:
        before_connecting()
        return PostgresConnection.connect(**options)

    return _engine(url, size, _TURN_SECONDS, connect)


def patient_engine(url: sa.URL, size: int) -> sa.Engine:
    """One that waits out an outage, and connects the moment it is over."""

    def connect(options: dict[str, Any]) -> PostgresConnection:
        while True:
            try:
                return PostgresConnection.connect(**options)
            except psycopg.OperationalError:
                time.sleep(_RECONNECT_SECONDS)

    return _engine(url, size, _PATIENT_SECONDS, connect)


def _engine(
    url: sa.URL, size: int, turn_seconds: float, connect: Callable[[dict[str, Any]], PostgresConnection]
) -> sa.Engine:
    if url.drivername == "sqlite":
        # Connections cost little, so nobody waits for one and then for the lock as well.
        options = {"timeout": turn_seconds, "isolation_level": "IMMEDIATE"}
        engine = sa.create_engine(url, connect_args=options, pool_size=size, max_overflow=-1, hide_parameters=True)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    engine = sa.create_engine(
        url,
        connect_args=_postgres_options(url),
        pool_size=size,
        max_overflow=size,
        pool_timeout=turn_seconds,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    sa.event.listen(engine, "do_connect", lambda _dialect, _record, _arguments, options: connect(options))
    return engine


def _postgres_options(url: sa.URL) -> dict[str, object]:
    # A frozen worker must not keep its locks.
    options = ["-c idle_in_transaction_session_timeout=20s", *url.normalized_query.get("options", ())]
    return {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 10_000, **url.query, "options": " ".join(options)}


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
