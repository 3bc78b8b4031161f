"""Record a job's model, and decide whether the job's alias moves to it."""

from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import quoted
from service.jobs.comparison import Comparison
from service.jobs.job import JobRequest, Promote, Promotion
from service.schema import Notice
from service.store import aliases, records, sql, tags
from service.store.models import ModelFiles

Document = dict[str, Any]

_DISQUALIFYING_WARNINGS = {"no_better_than_mean", "possible_leak"}


class AliasMoved(Exception):
    """The alias no longer points to the model that the new one was compared with."""


def publish(
    connection: sa.Connection, job: sa.Row, stored: ModelFiles, summary: Document, comparison: Comparison | None = None
) -> Promotion | None:
    request, created_at = JobRequest.of(job), records.now()
    origin = {"name": request.name, "labels": request.labels, "dataset_ids": request.stored_ids}
    model = {"id": stored.id, "created_at": created_at, "job_id": job.id, "dataset_id": job.dataset_id}
    model |= origin | summary
    row = {"created_at": created_at, "document": orjson.dumps(model).decode(), "request": job.request}
    connection.execute(sql.models.insert(), stored._asdict() | row)
    tags.add(connection, stored.id, **{key: model[key] for key in ("target", *origin)})

    if request.name is None:
        return None
    alias = aliases.hold(connection, request.name)
    present = orjson.loads(records.fetch(connection, sql.models, alias.model_id).document) if alias else None
    promotion = _decide(request.promote, request.name, model, present, comparison)
    connection.execute(sql.jobs.update().filter_by(id=job.id).values(promotion=promotion.model_dump()))
    if promotion.moved:
        aliases.point(connection, request.name, stored.id, "job", job.id)
    return promotion


def _decide(rule: Promote, name: str, new: Document, present: Document | None, scores: Comparison | None) -> Promotion:
    if rule in ("always", "never"):
        return Promotion(moved=rule == "always", reason=f"`promote` is {quoted(rule)}.")
    if present is None:
        return Promotion(moved=True, reason=f"The alias {quoted(name)} is new.")
    if rule == "safe":
        promotion = Promotion(moved=True, reason="The new model has no new warning that would hold it back.")
    elif scores and scores.present_id == present["id"]:
        promotion = _by_scores(scores, name, new, present)
    else:
        raise AliasMoved
    # A leak wins on the test rows too, so these warnings also overrule a gain.
    if faults := " and ".join(f"`{code}`" for code in sorted(_faults(new) - _faults(present))):
        promotion.moved = False
        promotion.reason = f"The new model has {faults}, so {quoted(name)} stays on {present['id']}, which does not."
    if not promotion.moved:
        promotion.reason += (
            f" To move it all the same, PUT the new model's id to /aliases/{name}, or send `promote` 'always'."
        )
    return promotion


def _by_scores(scores: Comparison, name: str, new: Document, present: Document) -> Promotion:
    if scores.obstacle:
        reason = f"{quoted(name)} stays on {present['id']}, which cannot be scored on the test rows. {scores.obstacle}"
        return Promotion(moved=False, reason=reason, present_model_id=present["id"])
    return Promotion(
        moved=scores.is_gain,
        reason=f"On {new['rows']['test']:,} test rows, the new model's {scores.metric} is {scores.new_score:.6g} and "
        f"that of {present['id']} is {scores.present_score:.6g}, so {quoted(name)} "
        f"{'moves' if scores.is_gain else 'stays'}.",
        present_model_id=present["id"],
        metric=scores.metric,
        new_score=scores.new_score,
        present_score=scores.present_score,
        warnings=_seen_rows(new, present),
    )


def _seen_rows(new: Document, present: Document) -> list[Notice]:
    shared = [dataset_id for dataset_id in new["dataset_ids"] if dataset_id in present["dataset_ids"]]
    if not shared:
        return []
    message = (
        f"The present model was trained on dataset {shared[-1]} too, so it may have seen the test rows, which "
        "flatters its score. With `cv.time_column`, the test rows are the latest."
    )
    return [Notice(code="test_rows_seen", message=message)]


def _faults(model: Document) -> set[str]:
    return _DISQUALIFYING_WARNINGS.intersection(warning["code"] for warning in model["warnings"])
