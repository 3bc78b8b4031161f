"""/aliases"""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Path, Response

from service.api import receiving
from service.api.replies.data import page_reply
from service.api.routes.parameters import InUrl
from service.api.runtime import Service
from service.api.schemas import bodies, resources
from service.api.schemas.field_errors import validated
from service.api.schemas.queries import PageQuery
from service.store import aliases, models, sql
from service.store.aliases import AliasName
from service.tables.formats.json_table import parse_json

router = APIRouter(prefix="/aliases", tags=["aliases"])
Name = Annotated[AliasName, Path(description="Letters, digits, dots, dashes and underscores.")]


def _alias(row: sa.Row) -> resources.Alias:
    return resources.Alias(
        name=row.id, model_id=row.model_id, previous_model_id=row.previous_model_id, updated_at=row.updated_at
    )


@router.put("/{name}", openapi_extra=bodies.ALIAS)
def put_alias(name: Name, body: Annotated[bytes, Depends(receiving.small_body)], service: Service) -> resources.Alias:
    """Make or move an alias. Every replica follows within a second."""
    target = validated(resources.AliasTarget, parse_json(body))
    with service.store.transaction() as connection:
        row = aliases.point(connection, name, models.find(connection, target.model_id).id)
    service.cache.forget(name)
    return _alias(row)


@router.get("", response_model=resources.Page[resources.Alias])
def list_aliases(service: Service, query: InUrl[PageQuery]) -> Response:
    """Aliases, newest first."""
    rows, cursor = service.store.page(sql.aliases, query.limit, query.cursor)
    return page_reply((_alias(row) for row in rows), cursor)


@router.get("/{name}")
def get_alias(name: Name, service: Service) -> resources.Alias:
    """Where an alias points."""
    return _alias(service.store.fetch(sql.aliases, name))


@router.post("/{name}/rollback")
def roll_back_alias(name: Name, service: Service) -> resources.Alias:
    """Point an alias back to where it was before its last move."""
    with service.store.transaction() as connection:
        row = aliases.roll_back(connection, name)
    service.cache.forget(name)
    return _alias(row)


@router.delete("/{name}", status_code=204)
def delete_alias(name: Name, service: Service) -> None:
    """Delete an alias. Its model stays."""
    with service.store.transaction() as connection:
        aliases.delete(connection, name)
    service.cache.forget(name)
