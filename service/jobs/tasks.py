"""What a worker asks of its training processes. Only they import the solvers, which takes seconds."""

from typing import Any, NamedTuple

import pyarrow as pa

from service.errors import InvalidInput
from service.jobs.comparison import Comparison, compare
from service.jobs.job import JobRequest
from service.machine import name_this_process
from service.processes import tell_parent
from service.schema import Ints
from service.settings import Settings
from service.store.files import DamagedFile, Files
from service.store.models import ModelFiles

PROCESS_NAME = "shrinkage-fit"


class Fitted(NamedTuple):
    stored: ModelFiles
    summary: dict[str, Any]
    test_rows: Ints | None  # If it must beat the alias's present model on them.


def get_ready(settings: Settings) -> None:
    """In a new child: touch the pages that a fit will, and connect to the storage."""
    from service.jobs.warming import warm_up

    name_this_process(PROCESS_NAME)
    warm_up()
    Files(settings).owner()


def fit(settings: Settings, model_id: str, request_json: str, profiles: dict[str, str]) -> Fitted:
    """Train and store a model's files, for the parent to publish. `profiles` are the datasets', by id."""
    from service.training.train import train

    name_this_process(PROCESS_NAME)  # It may be the stand-in for one that was killed.
    request, files = JobRequest.model_validate_json(request_json), Files(settings)
    with files.datasets(profiles) as parts:
        trained = train(request.table_of(parts), request, settings.max_job_memory_bytes, tell_parent)
    tell_parent("storing", 0.95)
    stored = ModelFiles.write(files, model_id, trained.model, trained.details)
    pa.default_memory_pool().release_unused()
    return Fitted(stored, trained.summary.model_dump(), trained.test_rows if request.promote == "if_better" else None)


def compare_with(
    settings: Settings, present: ModelFiles, new: ModelFiles, rows: Ints, request_json: str, profiles: dict[str, str]
) -> Comparison:
    request, files = JobRequest.model_validate_json(request_json), Files(settings)
    tell_parent("comparing", 0.97)
    new_model, metric = new.model(files), request.cv.metric if request.cv else None
    with files.datasets(profiles) as parts:
        dataset = request.table_of(parts)
        try:
            return compare(new_model, present.model(files), present.id, dataset, rows, request.read, metric)
        except (InvalidInput, DamagedFile) as error:
            return Comparison(present.id, obstacle=str(error))
