"""Work on stored datasets in a helper process."""

from collections.abc import Callable, Collection
from typing import TypeVar

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

from service.api.runtime import Runtime
from service.api.tasks.upload import SMALL_BYTES
from service.store import sql
from service.store.files import Files
from service.tables.dataset import Dataset

Result = TypeVar("Result")
Work = Callable[[dict[str, Dataset]], Result]  # It is given the datasets by id.
_FEW_CELLS = 1_000_000


async def work_on_datasets(
    receive: Receive, runtime: Runtime, dataset_ids: list[str], work: Work[Result], *, is_heavy: bool = False
) -> Result:
    store = runtime.store

    def find() -> dict[str, str]:
        profiles = {dataset_id: store.fetch(sql.datasets, dataset_id).profile for dataset_id in dataset_ids}
        store.files.owner()  # If the storage is frozen, wait here, and not in a helper that others need.
        return profiles

    profiles = await run_in_threadpool(find)
    lane = runtime.lanes.heavy if is_heavy or not _are_small(profiles.values()) else runtime.lanes.medium
    return await lane.run(receive, _opened_for, work, store.files, profiles)


def _are_small(profiles: Collection[str]) -> bool:
    if sum(map(len, profiles)) > SMALL_BYTES:
        return False
    return bool(sum(profile["rows"] * len(profile["columns"]) for profile in map(orjson.loads, profiles)) <= _FEW_CELLS)


def _opened_for(work: Work[Result], files: Files, profiles: dict[str, str]) -> Result:
    with files.datasets(profiles) as datasets:
        return work(datasets)
