"""What the home page shows: the work in progress, and then the models, searched and paged."""

from collections import defaultdict
from typing import Any

import orjson
import sqlalchemy as sa

from service.store import records, sql, tags
from service.store.store import Store

MODELS_ON_A_PAGE = 25
_JOBS_SHOWN, _ENDED_JOBS_SHOWN, _ALIASES_SHOWN = 20, 10, 50

Values = dict[str, Any]  # For the template.


def live_part(store: Store) -> Values:
    """Running jobs come before queued ones. `state` changes whenever the rest of the page may have."""
    jobs = sql.jobs
    with store.transaction() as connection:
        shown: list[sa.Row] = []
        for status in ("running", "queued"):
            oldest = jobs.select().filter_by(status=status).order_by(jobs.c.seq).limit(_JOBS_SHOWN - len(shown))
            shown += connection.execute(oldest).all()
        unfinished = connection.scalar(sa.select(sa.func.count()).where(jobs.c.status.in_(("running", "queued")))) or 0
        newest = [connection.scalar(sa.func.max(table.c.seq).select()) for table in (jobs, sql.models, sql.alias_moves)]
    state = "-".join(map(str, [unfinished, *newest]))
    return {"unfinished": list(map(_job, shown)), "more_unfinished": max(unfinished - len(shown), 0), "state": state}


def listed_part(store: Store, search: str, labels: list[str], cursor: str | None) -> Values:
    def matching(table: sa.Table) -> list[tags.Condition]:
        return [*tags.mentions(table, search), *(tags.has(table, "label", label) for label in labels)]

    models, next_cursor = store.page(sql.models, MODELS_ON_A_PAGE, cursor, *matching(sql.models))
    has_ended = sql.jobs.c.finished_at.is_not(None)
    ended = store.page(sql.jobs, _ENDED_JOBS_SHOWN, None, has_ended, *matching(sql.jobs))[0]
    with store.transaction() as connection:
        count = connection.scalar(sa.select(sa.func.count()).select_from(sql.models).where(*matching(sql.models)))
        existing = records.ids_among(connection, sql.models, [job.model_id for job in ended if job.model_id])
        pointing = sql.aliases.select().where(sql.aliases.c.model_id.in_([model.id for model in models]))
        names = defaultdict(list)
        for alias in connection.execute(pointing.order_by(sql.aliases.c.id)):
            names[alias.model_id].append(alias.id)
        latest = sql.aliases.select().order_by(sql.aliases.c.updated_at.desc()).limit(_ALIASES_SHOWN)
        aliases = connection.scalars(latest.with_only_columns(sql.aliases.c.id)).all()
    return {
        "models": [orjson.loads(model.document) | {"aliases": names[model.id]} for model in models],
        "count": count,
        "next_cursor": next_cursor,
        "aliases": sorted(aliases),
        "ended": [_job(job) | {"has_model": job.model_id in existing} for job in ended],
    }


def _job(row: sa.Row) -> Values:
    request = orjson.loads(row.request)
    return row._asdict() | {
        "target": request["target"],
        "name": request.get("name"),
        "labels": request.get("labels", {}),
    }
