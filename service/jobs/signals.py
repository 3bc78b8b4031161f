"""Hints that a job was queued or has ended. They only save waiting for the next poll, and may be lost."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg
import sqlalchemy as sa

from service.errors import Unavailable
from service.store.database import Database

QUEUED = "queued"  # Any other message is the id of a job that has ended.
_CHANNEL = "shrinkage_jobs"


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.listeners: list[Callable[[str], object]] = []
        if database.is_postgres:
            threading.Thread(target=self._listen, daemon=True).start()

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
        address = self._database.url.replace("postgresql+psycopg", "postgresql", 1)
        while True:
            with (
                suppress(psycopg.Error),
                psycopg.connect(address, autocommit=True, connect_timeout=3) as connection,
            ):
                connection.execute(f"LISTEN {_CHANNEL}")
                for notice in connection.notifies():
                    self._deliver(notice.payload)
            time.sleep(1)
