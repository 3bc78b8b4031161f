"""The connection to SQLite or PostgreSQL, and the few things that differ between them."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from service.errors import DISK_FULL, Conflict, InvalidInput, Unavailable
from service.probe import Probe
from service.settings import Settings
from service.store.connections import CONNECT_SECONDS, PostgresConnection, hasty_engine, patient_engine

_MIGRATION_LOCK = 0x5348524B
SQLITE_FILE = "shrinkage.sqlite"
_UNAVAILABLE = "The database is unavailable. Try again shortly."


class NotWritten(Unavailable):
    """After any other outage, a commit may have gone through."""


class Database:
    def __init__(self, settings: Settings) -> None:
        self.is_postgres = settings.database_url is not None
        if settings.database_url:
            url = _postgres_url(settings.database_url.get_secret_value())
        else:
            path = settings.data_dir / SQLITE_FILE
            path.touch(mode=0o600)  # It holds the generated key, and the folder may not be ours alone.
            url = sa.URL.create("sqlite", database=str(path))
        self.patient_engine = patient_engine(url, 3)
        # Started by a wait that ran out. Until it connects, others are refused at once and do not pile up.
        self._recovery = Probe(lambda: self.patient_engine.connect().close(), 1, _UNAVAILABLE)
        self.engine = hasty_engine(url, 8, before_connecting=self._recovery.raise_if_overdue)
        self._checking_engine = hasty_engine(url, 1, before_connecting=self._recovery.raise_if_overdue)

    @property
    def url(self) -> str:
        return self.engine.url.render_as_string(hide_password=False)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """On SQLite it begins with the first write, so call `take_turn` where order matters."""
        self._recovery.raise_if_overdue()
        started = time.monotonic()
        try:
            with outages_translated(), self.engine.begin() as connection:
                yield connection
        except Unavailable:
            if time.monotonic() - started > CONNECT_SECONDS / 2:
                self._recovery.start()
            raise

    def check(self) -> None:
        """Raises unless the database works. It has its own connection, so as to wait behind no other work."""
        with outages_translated(), self._checking_engine.begin() as connection:
            question = "SHOW transaction_read_only" if self.is_postgres else "SELECT 1"
            if connection.exec_driver_sql(question).scalar() == "on":
                raise Unavailable("The database is read-only. Try again when the operator has mended that.")

    def close(self) -> None:
        for engine in (self.engine, self.patient_engine, self._checking_engine):
            engine.dispose()

    def migrate(self, then: Callable[[], None]) -> None:
        """Bring the schema up to date, and call `then`, while no other process can."""
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._alone():
            with self.transaction() as connection:
                if self.is_postgres:
                    connection.detach()  # It leaves the pool with its deadline, since a large table takes long.
                    cast(PostgresConnection, connection.connection.dbapi_connection).answer_seconds = None
                else:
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
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError) as error:
        cause = getattr(error, "orig", None)
        code = getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", None))
        if code in ("SQLITE_FULL", "53100"):
            raise NotWritten(DISK_FULL) from error
        raise (NotWritten if code == "SQLITE_IOERR_WRITE" else Unavailable)(_UNAVAILABLE) from error


def _postgres_url(text: str) -> sa.URL:
    with suppress(ValueError, sa.exc.ArgumentError):
        url = sa.make_url(text)
        if "@" not in (url.host or ""):  # Otherwise that is the rest of the password, which the log would show.
            return url.set(drivername="postgresql+psycopg")
    raise InvalidInput(
        "SHRINKAGE_DATABASE_URL cannot be read. Percent-encode the password in it, as %40 for @, "
        "or leave the password out and set PGPASSWORD."
    )


def take_turn(connection: sa.Connection, subject: str) -> None:
    """Wait for other transactions on this subject to end, and keep new ones waiting until this one does."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(subject.encode()))))
    elif not connection.connection.in_transaction:  # Otherwise it already has SQLite's one write lock.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that has the ON CONFLICT clauses."""
    return (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(table)
