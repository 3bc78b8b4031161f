"""Work on a stored dataset in a helper process."""

from collections.abc import Callable
from typing import TypeVar

import orjson
import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

from service.api.runtime import Runtime
from service.api.tasks.upload import SMALL_BYTES
from service.store import sql
from service.store.files import Files
from service.tables.dataset import Dataset
from service.tables.profiling.profile import Profile

Result = TypeVar("Result")
_FEW_CELLS = 1_000_000


async def work_on_dataset(
    receive: Receive, runtime: Runtime, dataset_id: str, work: Callable[[Dataset], Result], *, is_heavy: bool = False
) -> Result:
    store = runtime.store

    def find() -> sa.Row:
        row = store.fetch(sql.datasets, dataset_id)
        store.files.owner()  # If the storage is frozen, wait here, and not in a helper that others need.
        return row

    row = await run_in_threadpool(find)
    lane = runtime.lanes.heavy if is_heavy or not _is_small(row.profile) else runtime.lanes.medium
    return await lane.run(receive, _opened_for, work, store.files, row.id, row.profile)


def _is_small(profile_json: str) -> bool:
    if len(profile_json) > SMALL_BYTES:
        return False
    profile = orjson.loads(profile_json)
    return bool(profile["rows"] * len(profile["columns"]) <= _FEW_CELLS)


def _opened_for(work: Callable[[Dataset], Result], files: Files, dataset_id: str, profile_json: str) -> Result:
    with files.dataset(dataset_id, Profile.model_validate_json(profile_json)) as dataset:
        return work(dataset)
