"""What a worker asks of its training processes. Only they import the solvers, which takes seconds."""

from typing import Any

from service.machine import name_this_process
from service.settings import Settings
from service.store.files import Files
from service.store.models import ModelFiles

PROCESS_NAME = "shrinkage-fit"


def get_ready(settings: Settings) -> None:
    """In a new child: touch the pages that a fit will, and connect to the storage."""
    from service.jobs.fit import warm_up

    name_this_process(PROCESS_NAME)
    warm_up()
    Files(settings).owner()


def fit(settings: Settings, model_id: str, request_json: str, profile_json: str) -> tuple[ModelFiles, dict[str, Any]]:
    from service.jobs.fit import fit

    name_this_process(PROCESS_NAME)  # It may be the stand-in for one that was killed.
    return fit(settings, model_id, request_json, profile_json)
