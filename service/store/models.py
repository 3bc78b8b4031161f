"""Stored models, and the aliases that point at them."""

from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from service.errors import Conflict, quoted
from service.model.details import Details
from service.model.model import Model
from service.model.plain import details_from_plain, model_from_plain, to_plain
from service.store import records
from service.store.database import upsert
from service.store.files import Files, model_files
from service.store.records import MODEL_PREFIX
from service.store.schema import aliases, models
from service.store.store import Store


def _unlike_an_id(name: str) -> str:
    if name.startswith(f"{MODEL_PREFIX}_"):
        raise ValueError(f"an alias cannot start with '{MODEL_PREFIX}_', as ids do")
    return name


AliasName = Annotated[str, Field(pattern=f"^{records.NAME.pattern}$"), AfterValidator(_unlike_an_id)]


class ModelFiles(NamedTuple):
    """All that is needed to load a model without the database."""

    id: str
    model_checksum: str
    details_checksum: str

    @classmethod
    def write(cls, files: Files, model_id: str, model: Model, details: Details) -> "ModelFiles":
        model_file, details_file = model_files(model_id)
        return cls(model_id, files.dump(model_file, to_plain(model)), files.dump(details_file, to_plain(details)))

    def model(self, files: Files) -> Model:
        return model_from_plain(files.load(model_files(self.id)[0], self.model_checksum))

    def details(self, files: Files) -> Details:
        return details_from_plain(files.load(model_files(self.id)[1], self.details_checksum))


def find(connection: sa.Connection, name: str) -> sa.Row:
    """The model with this id or alias."""
    aliased = connection.scalar(sa.select(aliases.c.model_id).where(records.has_id(aliases, name)))
    return records.fetch(connection, models, aliased or name)


def fetch(store: Store, name: str) -> sa.Row:
    with store.transaction() as connection:
        return find(connection, name)


def delete(store: Store, name: str) -> str:
    try:
        with store.transaction() as connection:
            model_id = find(connection, name).id
            records.remove(connection, models, model_id)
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


def point_alias(connection: sa.Connection, name: str, model_id: str) -> sa.Row:
    moment = records.now()
    previous = sa.case((aliases.c.model_id == model_id, aliases.c.previous_model_id), else_=aliases.c.model_id)
    move = {"model_id": model_id, "previous_model_id": previous, "updated_at": moment}
    insert = upsert(connection, aliases).values(id=name, model_id=model_id, created_at=moment, updated_at=moment)
    try:
        return connection.execute(
            insert.on_conflict_do_update(index_elements=["id"], set_=move).returning(aliases)
        ).one()
    except sa.exc.IntegrityError:
        raise records.missing(models, model_id) from None


def roll_back_alias(connection: sa.Connection, name: str) -> sa.Row:
    previous = records.fetch(connection, aliases, name).previous_model_id
    if not previous or not records.ids_among(connection, models, [previous]):
        raise Conflict(f"Alias {quoted(name)} has no earlier model to go back to. PUT the id of one instead.")
    return point_alias(connection, name, previous)
