"""Names that point at models. The changes to one alias are made one at a time."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from service.errors import Conflict, quoted
from service.store import records
from service.store.database import take_turn, upsert
from service.store.records import MODEL_PREFIX
from service.store.sql import aliases, models


def _checked(name: str) -> str:
    if not records.NAME.fullmatch(name):
        raise ValueError(
            "an alias has up to 64 unaccented letters, digits, dots, dashes and underscores, with no spaces, "
            "and starts with a letter or digit, such as 'my-model'"
        )
    if name.startswith(f"{MODEL_PREFIX}_"):
        raise ValueError(f"an alias cannot start with '{MODEL_PREFIX}_', as the ids of models do")
    return name


AliasName = Annotated[str, Field(json_schema_extra={"pattern": f"^{records.NAME.pattern}$"}), AfterValidator(_checked)]


def hold(connection: sa.Connection, name: str) -> sa.Row | None:
    """The alias, if it exists. Nobody else can make, move or delete it until this transaction ends."""
    take_turn(connection, f"alias {name}")
    return connection.execute(aliases.select().where(aliases.c.id == name)).first()


def point(connection: sa.Connection, name: str, model_id: str) -> sa.Row:
    present, moment = hold(connection, name), records.now()
    move = {"model_id": model_id, "updated_at": moment}
    if present and present.model_id != model_id:  # A repeated move keeps the way back.
        move["previous_model_id"] = present.model_id
    insert = upsert(connection, aliases).values(id=name, created_at=moment, **move)
    try:
        return connection.execute(
            insert.on_conflict_do_update(index_elements=["id"], set_=move).returning(aliases)
        ).one()
    except sa.exc.IntegrityError:
        raise records.missing(models, model_id) from None


def roll_back(connection: sa.Connection, name: str) -> sa.Row:
    present = hold(connection, name)
    if present is None:
        raise records.missing(aliases, name)
    previous = present.previous_model_id
    if not previous or not records.ids_among(connection, models, [previous]):
        raise Conflict(f"Alias {quoted(name)} has no earlier model to go back to. PUT the id of one instead.")
    return point(connection, name, previous)


def delete(connection: sa.Connection, name: str) -> None:
    hold(connection, name)
    records.remove(connection, aliases, name)
