"""What jobs and models are found by: their target, name, labels and datasets, each kept as a tag."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from service.store import records
from service.store.sql import aliases, models, tags

Condition = sa.ColumnElement[bool]


def add(
    connection: sa.Connection,
    owner_id: str,
    *,
    target: str,
    name: str | None,
    labels: Mapping[str, str],
    dataset_ids: Iterable[str],
) -> None:
    pairs = [("target", target), *(("dataset", dataset_id) for dataset_id in dataset_ids)]
    pairs += [("name", name)] if name else []
    pairs += [("label", text) for key, value in labels.items() for text in (key, f"{key}:{value}")]
    rows = [{"kind": kind, "text": _storable(text), "folded": _storable(text).casefold()} for kind, text in pairs]
    connection.execute(tags.insert().values(owner_id=owner_id), rows)


def remove(connection: sa.Connection, owner_ids: Iterable[str]) -> None:
    connection.execute(tags.delete().where(tags.c.owner_id.in_(owner_ids)))


def has(table: sa.Table, kind: str, text: str) -> Condition:
    is_tagged = _owns(table, (tags.c.kind == kind) & (tags.c.text == _storable(text)))
    return is_tagged | _is_aliased(table, records.has_id(aliases, text)) if kind == "name" else is_tagged


def mentions(table: sa.Table, search: str) -> list[Condition]:
    """Each word must start the id, or be part of a tag or an alias, in any letter case."""
    return [
        table.c.id.startswith(word, autoescape=True)
        | _owns(table, tags.c.folded.contains(word, autoescape=True) & (tags.c.kind != "dataset"))
        | _is_aliased(table, sa.func.lower(aliases.c.id).contains(word, autoescape=True))
        for word in _storable(search).casefold().split()
    ]


def _owns(table: sa.Table, tag: Condition) -> Condition:
    return table.c.id.in_(sa.select(tags.c.owner_id).where(tag))


def _is_aliased(table: sa.Table, alias: Condition) -> Condition:
    return table.c.id.in_(sa.select(aliases.c.model_id).where(alias)) if table is models else sa.false()


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return text.replace("\0", "\ufffd")
