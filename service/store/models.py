"""Stored models."""

from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from service.errors import Conflict, NotFound, quoted
from service.model.details import Details
from service.model.model import Model
from service.model.stored import details_from_plain, model_from_plain, to_plain
from service.store import records, tags
from service.store.files import Files, model_files
from service.store.sql import aliases, models
from service.store.store import Store


class ModelFiles(NamedTuple):
    """All that is needed to load a model without the database."""

    id: str
    model_checksum: str
    details_checksum: str

    @classmethod
    def write(cls, files: Files, model_id: str, model: Model, details: Details) -> "ModelFiles":
        model_file, details_file = model_files(model_id)
        return cls(model_id, files.dump(model_file, to_plain(model)), files.dump(details_file, to_plain(details)))

    @classmethod
    def of(cls, row: sa.Row) -> "ModelFiles":
        return cls(row.id, row.model_checksum, row.details_checksum)

    def model(self, files: Files) -> Model:
        return model_from_plain(files.load(model_files(self.id)[0], self.model_checksum))

    def details(self, files: Files) -> Details:
        return details_from_plain(files.load(model_files(self.id)[1], self.details_checksum))


def find(connection: sa.Connection, name: str) -> sa.Row:
    """The model with this id or alias. It is one statement, so that no move and deletion can come in between."""
    aliased = sa.select(aliases.c.model_id).where(records.has_id(aliases, name)).scalar_subquery()
    row = connection.execute(models.select().where(records.has_id(models, name) | (models.c.id == aliased))).first()
    if row is None:
        raise records.missing(models, name)
    return row


def fetch(store: Store, name: str) -> sa.Row:
    with store.transaction() as connection:
        return find(connection, name)


def aliased(store: Store, name: str) -> ModelFiles | None:
    with suppress(NotFound):
        return ModelFiles.of(fetch(store, name))
    return None


def delete(store: Store, name: str, *, force: bool) -> str:
    """`force` deletes it although an alias could roll back to it."""
    try:
        with store.transaction() as connection:
            model_id = find(connection, name).id
            records.remove(connection, models, model_id)
            tags.remove(connection, [model_id])
            # After the deletion, so that a move which it had to wait for is seen.
            names = connection.scalars(sa.select(aliases.c.id).where(aliases.c.previous_model_id == model_id)).all()
            if names and not force:
                raise Conflict(
                    f"Model {model_id} is what {', '.join(map(quoted, names))} would roll back to. "
                    "To delete it all the same, send `force` true in the query."
                )
    except sa.exc.IntegrityError:
        with store.transaction() as connection:
            names = connection.scalars(sa.select(aliases.c.id).where(aliases.c.model_id == model_id)).all()
        raise Conflict(
            f"Model {model_id} is in use as {', '.join(map(quoted, names))}. Move or delete that alias first."
        ) from None
    store.files.discard(*model_files(model_id))
    return str(model_id)


def discard_unless_published(store: Store, model_id: str) -> None:
    """Only the database knows: a commit can go through and still raise, as when its reply is lost."""
    with store.transaction() as connection:
        is_published = records.ids_among(connection, models, [model_id])
    if not is_published:
        store.files.discard(*model_files(model_id))
