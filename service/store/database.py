"""The connection to SQLite or PostgreSQL, and the few things that differ between them."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from service.errors import DISK_FULL, Conflict, Unavailable
from service.settings import Settings

_MIGRATION_LOCK = 0x5348524B
SQLITE_FILE = "shrinkage.sqlite"


class Database:
    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            url = sa.make_url(settings.database_url.get_secret_value())
        else:
            path = settings.data_dir / SQLITE_FILE
            path.touch(mode=0o600)  # It holds the generated key, and the folder may not be ours alone.
            url = sa.URL.create("sqlite", database=str(path))
        self.is_postgres = url.drivername.startswith("postgres")
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg") if self.is_postgres else url,
            connect_args=_postgres_options(url)
            if self.is_postgres
            else {"timeout": 30, "isolation_level": "IMMEDIATE"},
            pool_size=8,
            max_overflow=8,
            pool_pre_ping=self.is_postgres,
            hide_parameters=True,
        )
        if not self.is_postgres:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @property
    def url(self) -> str:
        return self.engine.url.render_as_string(hide_password=False)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """On SQLite it begins with the first write, so call `take_turn` where order matters."""
        with outages_translated(), self.engine.begin() as connection:
            yield connection

    def migrate(self, then: Callable[[], None]) -> None:
        """Bring the schema up to date, and call `then`, while no other process can."""
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._alone():
            with self.transaction() as connection:
                if not self.is_postgres:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver begins none for DDL.
                config.attributes["connection"] = connection
                try:
                    command.upgrade(config, "head")
                except CommandError:
                    raise Conflict("The database was written by a newer version of Shrinkage.") from None
            with outages_translated():
                then()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self.is_postgres:
            with FileLock(f"{self.engine.url.database}.lock"):
                yield
            return
        with (
            outages_translated(),
            self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection,
        ):
            connection.detach()  # Closing it then ends the session, and the lock with it.
            # Waiting inside a statement would block the holder's CREATE INDEX CONCURRENTLY.
            while not connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({_MIGRATION_LOCK})").scalar():
                connection.exec_driver_sql("SELECT pg_sleep(0.1)")
            yield


@contextmanager
def outages_translated() -> Iterator[None]:
    try:
        yield
    except (
        sa.exc.OperationalError,
        sa.exc.InterfaceError,
        sa.exc.InternalError,
        sa.exc.TimeoutError,
    ) as error:
        cause = getattr(error, "orig", None)
        if getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", None)) in ("SQLITE_FULL", "53100"):
            raise Unavailable(DISK_FULL) from error
        raise Unavailable("The database is unavailable. Try again shortly.") from error


def _postgres_options(url: sa.URL) -> dict[str, object]:
    # A frozen worker must not keep its locks.
    options = ["-c idle_in_transaction_session_timeout=20s", *url.normalized_query.get("options", ())]
    return {"connect_timeout": 3, "tcp_user_timeout": 10_000, **url.query, "options": " ".join(options)}


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")


def take_turn(connection: sa.Connection, subject: str) -> None:
    """Wait for other transactions on this subject to end, and keep new ones waiting until this one does."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(subject.encode()))))
    elif not connection.connection.in_transaction:  # Otherwise it already has SQLite's one write lock.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that has the ON CONFLICT clauses."""
    return (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(table)
