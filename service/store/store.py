"""Everything that is stored, in one place."""

import math
import secrets
import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from service.errors import Conflict, InvalidInput
from service.logs import log
from service.machine import try_writing
from service.probe import Probe
from service.settings import Settings
from service.store import records, sql
from service.store.database import Database, upsert
from service.store.files import Files
from service.store.scratch import Scratch
from service.store.storage import OWNER_FILE

# Far longer than any upload takes from its file to its row, and time to notice a wrong restore.
_ORPHAN_SECONDS = 86_400
_HEALTH_SECONDS = 8  # Longer than the database's and the storage's own deadlines, whose errors say more.


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(settings)
        self.transaction = self.database.transaction
        self.files = Files(settings)
        self.scratch = Scratch(settings.data_dir)
        self.health = Probe(self._check, _HEALTH_SECONDS, "The server's disk does not answer. Try again shortly.")
        self._storage_worked_at = -math.inf

    def _check(self) -> None:
        """Raises unless a job could be stored."""
        try_writing(self.scratch.path)
        self.database.check()
        if time.monotonic() - self._storage_worked_at > 1:  # Anyone may ask for health, and S3 charges for each write.
            self.files.check()
            self._storage_worked_at = time.monotonic()

    def fetch(self, table: sa.Table, given: str) -> sa.Row:
        with self.transaction() as connection:
            return records.fetch(connection, table, given)

    def page(
        self, table: sa.Table, limit: int, cursor: str | None, *conditions: sa.ColumnElement[bool]
    ) -> tuple[Sequence[sa.Row], str | None]:
        """Rows newest first, and the cursor of the next page if there is one."""
        query = table.select().where(*conditions).order_by(table.c.seq.desc()).limit(limit + 1)
        with self.transaction() as connection:
            rows = connection.execute(query.where(table.c.seq < int(cursor)) if cursor else query).all()
        return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None

    def with_key(self, table: sa.Table, key: str) -> sa.Row | None:
        with self.transaction() as connection:
            return connection.execute(table.select().where(table.c.idempotency_key == key)).first()

    def replayed(self, table: sa.Table, idempotency: records.Idempotency) -> sa.Row | None:
        """What an earlier request with this key made."""
        row = self.with_key(table, idempotency.idempotency_key)
        if row and row.fingerprint != idempotency.fingerprint:
            raise InvalidInput(
                f"This `Idempotency-Key` was already used for {row.id}, with other content. "
                "Send the same content again, or a new key."
            )
        return row

    def once(self, table: sa.Table, idempotency: records.Idempotency | None, create: Callable[[], sa.Row]) -> sa.Row:
        """The row that this key already made, or else a new one. Of two at once, the unique key picks one."""
        try:
            return (idempotency and self.replayed(table, idempotency)) or create()
        except sa.exc.IntegrityError:
            if idempotency and (winner := self.replayed(table, idempotency)):
                return winner
            raise

    def secret(self, name: str, fresh: str) -> str:
        """The value kept under this name, which becomes `fresh` if there is none."""
        with self.transaction() as connection:
            connection.execute(upsert(connection, sql.secrets).values(name=name, value=fresh).on_conflict_do_nothing())
            return str(connection.scalar(sa.select(sql.secrets.c.value).where(sql.secrets.c.name == name)))

    def claim_storage(self) -> None:
        """Mark new storage as this database's, and refuse any other: to one database, another's files are orphans."""
        with self.transaction() as connection:
            had_storage = connection.scalar(sa.select(sql.secrets.c.value).filter_by(name="has_storage"))
        # In this order, since a process starting beside this one marks the storage before it stores anything.
        has_files = self.files.modified("datasets") or self.files.modified("models")
        if not (self.files.exists(OWNER_FILE) or had_storage or has_files):
            self.files.write(OWNER_FILE, self._installation().encode())
        self._check_owner()
        self.secret("has_storage", "yes")

    def _installation(self) -> str:
        return self.secret("installation", secrets.token_hex(12))

    def _check_owner(self) -> None:
        if not self.files.exists(OWNER_FILE) or self.files.owner() != self._installation():
            raise Conflict(
                "This storage and this database do not belong together. Give every process the same "
                "SHRINKAGE_DATABASE_URL and SHRINKAGE_STORAGE_URL. To pair them all the same, which deletes the files "
                f"that this database does not list, make the storage's file `{OWNER_FILE}` hold {self._installation()}."
            )

    def reap(self, dismissed: Sequence[str] = ()) -> None:
        """Forget these workers, and the processes on this machine that have died."""
        if gone := [*dismissed, *self.scratch.reap()]:
            with self.transaction() as connection:
                connection.execute(sql.workers.delete().where(sql.workers.c.id.in_(gone)))

    def sweep_orphans(self) -> None:
        """Remove old files that no row refers to: what a crash between writing and committing leaves."""
        self._check_owner()
        before = time.time() - _ORPHAN_SECONDS
        for table, prefix in ((sql.datasets, records.DATASET_PREFIX), (sql.models, records.MODEL_PREFIX)):
            old = [name for name, written in self.files.modified(table.name).items() if written < before]
            owners = {name: name.split("/")[1].split(".")[0] for name in old}
            with self.transaction() as connection:
                # Running attempts first: one that publishes in between is then found among the models.
                attempts = sa.select(sql.jobs.c.attempt_id).where(sql.jobs.c.status == "running")
                live = set(connection.scalars(attempts)) | records.ids_among(connection, table, list(owners.values()))
            orphans = [name for name, owner in owners.items() if owner.startswith(f"{prefix}_") and owner not in live]
            if orphans:
                log.warning("removing orphaned files", files=orphans)
                self.files.discard(*orphans)
