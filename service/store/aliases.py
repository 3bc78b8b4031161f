"""Names that point at models. The changes to one alias are made one at a time."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from service.errors import Conflict, PreconditionFailed, quoted
from service.store import records
from service.store.database import take_turn, upsert
from service.store.records import MODEL_PREFIX
from service.store.sql import alias_moves, aliases, models

Cause = Literal["job", "put", "rollback", "delete"]
ANY = "*"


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


class Expectation(NamedTuple):
    """Where a caller takes an alias to point. Each is a set of model ids, in which ANY stands for all."""

    one_of: Collection[str] | None = None
    none_of: Collection[str] = ()

    def check(self, name: str, present: sa.Row | None) -> None:
        found = {present.model_id, ANY} if present else set()
        if (self.one_of is not None and found.isdisjoint(self.one_of)) or not found.isdisjoint(self.none_of):
            state = f"points to {present.model_id}" if present else "does not exist"
            raise PreconditionFailed(
                f"Alias {quoted(name)} {state}, which is not what the request's condition expects. "
                "Nothing was changed. GET it, and decide again."
            )


def hold(connection: sa.Connection, name: str) -> sa.Row | None:
    """The alias, if it exists. Nobody else can make, move or delete it until this transaction ends."""
    take_turn(connection, f"alias {name}")
    return connection.execute(aliases.select().where(aliases.c.id == name)).first()


def point(connection: sa.Connection, name: str, model_id: str, cause: Cause, job_id: str | None = None) -> sa.Row:
    present, moment = hold(connection, name), records.now()
    move: dict[str, str | None] = {"model_id": model_id, "updated_at": moment}
    if not present or present.model_id != model_id:  # A repeated move keeps the way back.
        _record_move(connection, name, moment, present, model_id, cause, job_id)
        move["previous_model_id"] = present.model_id if present else None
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
    return point(connection, name, previous, "rollback")


def delete(connection: sa.Connection, name: str) -> None:
    present = hold(connection, name)
    records.remove(connection, aliases, name)
    _record_move(connection, name, records.now(), present, None, "delete", None)


def _record_move(
    connection: sa.Connection,
    name: str,
    moment: str,
    present: sa.Row | None,
    model_id: str | None,
    cause: Cause,
    job_id: str | None,
) -> None:
    move = {"alias": name, "moved_at": moment, "model_id": model_id, "cause": cause, "job_id": job_id}
    connection.execute(alias_moves.insert().values(previous_model_id=present.model_id if present else None, **move))
