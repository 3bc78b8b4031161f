"""/aliases"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Header, Path, Response

from service.api import receiving
from service.api.replies.data import json_reply, page_reply
from service.api.routes.parameters import InUrl
from service.api.runtime import Runtime, Service
from service.api.schemas import bodies, resources
from service.api.schemas.field_errors import validated
from service.api.schemas.queries import PageQuery
from service.store import aliases, models, records, sql
from service.store.aliases import AliasName, Expectation
from service.tables.formats.json_table import parse_json

router = APIRouter(prefix="/aliases", tags=["aliases"])
Name = Annotated[AliasName, Path(description="Letters, digits, dots, dashes and underscores.")]


_ENTITY_TAG = re.compile(r"\*|mdl_\w+")
_WITH_ETAG: dict[int | str, dict[str, Any]] = {
    200: {
        "model": resources.Alias,
        "headers": {"ETag": {"description": "The model's id in quotes, for `If-Match`.", "schema": {"type": "string"}}},
    }
}


async def _expectation(
    if_match: Annotated[
        str | None, Header(alias="If-Match", description="Only if it still has this ETag, which is its model's id.")
    ] = None,
    if_none_match: Annotated[
        str | None, Header(alias="If-None-Match", description="With `*`: only if it does not exist.")
    ] = None,
) -> Expectation:
    one_of = None if if_match is None else _ENTITY_TAG.findall(if_match)
    return Expectation(one_of, _ENTITY_TAG.findall(if_none_match or ""))


Expected = Annotated[Expectation, Depends(_expectation)]


def _alias(row: sa.Row) -> resources.Alias:
    return resources.Alias(
        name=row.id, model_id=row.model_id, previous_model_id=row.previous_model_id, updated_at=row.updated_at
    )


def _reply(row: sa.Row) -> Response:
    return json_reply(_alias(row), headers={"etag": f'"{row.model_id}"'})


@contextmanager
def _changing(service: Runtime, name: str, expected: Expectation) -> Iterator[sa.Connection]:
    with service.store.transaction() as connection:
        expected.check(name, aliases.hold(connection, name))
        yield connection
    service.cache.forget(name)


@router.put("/{name}", responses=_WITH_ETAG, openapi_extra=bodies.ALIAS)
def put_alias(
    name: Name, body: Annotated[bytes, Depends(receiving.small_body)], service: Service, expected: Expected
) -> Response:
    """Make or move an alias. Every replica follows within a second."""
    target = validated(resources.AliasTarget, parse_json(body))
    with _changing(service, name, expected) as connection:
        return _reply(aliases.point(connection, name, models.find(connection, target.model_id).id, "put"))


@router.get("", response_model=resources.Page[resources.Alias])
def list_aliases(service: Service, query: InUrl[PageQuery]) -> Response:
    """Aliases, newest first."""
    rows, cursor = service.store.page(sql.aliases, query.limit, query.cursor)
    return page_reply((_alias(row) for row in rows), cursor)


@router.get("/{name}", responses=_WITH_ETAG)
def get_alias(name: Name, service: Service) -> Response:
    """Where an alias points."""
    return _reply(service.store.fetch(sql.aliases, name))


@router.get("/{name}/history", response_model=resources.Page[resources.AliasMove])
def get_alias_history(name: Name, service: Service, query: InUrl[PageQuery]) -> Response:
    """Every move of an alias, newest first. It outlasts the alias and its models."""
    rows, cursor = service.store.page(sql.alias_moves, query.limit, query.cursor, sql.alias_moves.c.alias == name)
    if not rows and not query.cursor:
        raise records.missing(sql.aliases, name)
    return page_reply((resources.AliasMove.model_validate(row, from_attributes=True) for row in rows), cursor)


@router.post("/{name}/rollback", responses=_WITH_ETAG)
def roll_back_alias(name: Name, service: Service, expected: Expected) -> Response:
    """Point an alias back to where it was before its last move."""
    with _changing(service, name, expected) as connection:
        return _reply(aliases.roll_back(connection, name))


@router.delete("/{name}", status_code=204)
def delete_alias(name: Name, service: Service, expected: Expected) -> None:
    """Delete an alias. Its model stays."""
    with _changing(service, name, expected) as connection:
        aliases.delete(connection, name)
