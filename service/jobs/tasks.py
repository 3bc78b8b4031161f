"""What a worker asks of its training processes. Only they import the solvers, which takes seconds."""

from typing import Any

import pyarrow as pa

from service.jobs.job import JobRequest
from service.machine import name_this_process
from service.processes import tell_parent
from service.settings import Settings
from service.store.files import Files
from service.store.models import ModelFiles
from service.tables.profiling.profile import Profile

PROCESS_NAME = "shrinkage-fit"


def get_ready(settings: Settings) -> None:
    """In a new child: touch the pages that a fit will, and connect to the storage."""
    from service.jobs.warming import warm_up

    name_this_process(PROCESS_NAME)
    warm_up()
    Files(settings).owner()


def fit(settings: Settings, model_id: str, request_json: str, profile_json: str) -> tuple[ModelFiles, dict[str, Any]]:
    """Train and store a model's files. Returns them with its summary, for the parent to publish."""
    from service.training.train import train

    name_this_process(PROCESS_NAME)  # It may be the stand-in for one that was killed.
    request, files = JobRequest.model_validate_json(request_json), Files(settings)
    with files.dataset(str(request.dataset_id), Profile.model_validate_json(profile_json)) as dataset:
        trained = train(dataset, request, settings.max_job_memory_bytes, tell_parent)
    tell_parent("storing", 0.95)
    stored = ModelFiles.write(files, model_id, trained.model, trained.details)
    pa.default_memory_pool().release_unused()
    return stored, trained.summary.model_dump()
