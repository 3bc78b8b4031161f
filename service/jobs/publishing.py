"""Record a job's model, and decide whether the job's alias moves to it."""

from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import quoted
from service.jobs.job import JobRequest, Promote, Promotion
from service.store import aliases, records, sql
from service.store.models import ModelFiles

_DISQUALIFYING_WARNINGS = {"no_better_than_mean", "possible_leak"}


def publish(connection: sa.Connection, job: sa.Row, stored: ModelFiles, summary: dict[str, Any]) -> Promotion | None:
    created_at = records.now()
    model = {"id": stored.id, "created_at": created_at, "job_id": job.id, "dataset_id": job.dataset_id} | summary
    row = stored._asdict() | {"created_at": created_at, "document": orjson.dumps(model).decode()}
    connection.execute(sql.models.insert(), row)

    request = JobRequest.of(job)
    if request.name is None:
        return None
    alias = aliases.hold(connection, request.name)
    present = orjson.loads(records.fetch(connection, sql.models, alias.model_id).document) if alias else None
    promotion = _decide(request.promote, request.name, model, present)
    connection.execute(sql.jobs.update().filter_by(id=job.id).values(promotion=promotion.model_dump()))
    if promotion.moved:
        aliases.point(connection, request.name, stored.id)
    return promotion


def _decide(rule: Promote, name: str, new: dict[str, Any], present: dict[str, Any] | None) -> Promotion:
    if rule != "safe":
        return Promotion(moved=rule == "always", reason=f"`promote` is {quoted(rule)}.")
    if present is None:
        return Promotion(moved=True, reason=f"The alias {quoted(name)} is new.")
    faults = " and ".join(f"`{code}`" for code in sorted(_faults(new) - _faults(present)))
    if not faults:
        return Promotion(moved=True, reason="The new model has no new warning that would hold it back.")
    return Promotion(
        moved=False,
        reason=f"The new model has {faults}, so {quoted(name)} stays on {present['id']}, which does not. "
        f"To move it all the same, PUT the new model's id to /aliases/{name}, or send `promote` 'always'.",
    )


def _faults(model: dict[str, Any]) -> set[str]:
    return _DISQUALIFYING_WARNINGS.intersection(warning["code"] for warning in model["warnings"])
