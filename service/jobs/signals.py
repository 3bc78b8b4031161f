"""Hints that a job was queued or has ended. They only save waiting for the next poll, and may be lost."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import psycopg
import sqlalchemy as sa

from service.errors import Unavailable
from service.periodic import Periodic
from service.store.database import Database

QUEUED = "queued"  # Any other message is the id of a job that has ended.
_CHANNEL = "shrinkage_jobs"


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.listeners: list[Callable[[str], object]] = []
        if database.is_postgres:
            Periodic(self._listen, 1)

    def send(self, message: str) -> None:
        """Call after the commit. On PostgreSQL it reaches every process, and otherwise only this one."""
        if not self._database.is_postgres:
            self._deliver(message)
            return
        with suppress(Unavailable), self._database.transaction() as connection:
            connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, message)))

    def _deliver(self, message: str) -> None:
        for listener in self.listeners:
            listener(message)

    def _listen(self) -> None:
        """Returns only by failing."""
        pooled = self._database.patient_engine.raw_connection()
        try:
            connection = cast(psycopg.Connection, pooled.dbapi_connection)
            connection.autocommit = True
            while True:
                connection.execute(f"LISTEN {_CHANNEL}")  # Repeated, to find out if the server has gone silent.
                for notice in connection.notifies(timeout=10):
                    self._deliver(notice.payload)
        finally:
            pooled.invalidate()
