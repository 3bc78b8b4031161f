"""Parameters that several routes share."""

from typing import Annotated, TypeVar

from fastapi import Depends, Header, Path, Query
from starlette.concurrency import run_in_threadpool

from service.api.runtime import Service
from service.store.cache import LoadedModel

Options = TypeVar("Options")
InUrl = Annotated[Options, Query()]  # The schema's fields are query parameters.
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{1,255}$",
        description="Makes a retry safe: the same key and content give the same resource.",
    ),
]
ModelName = Annotated[str, Path(description="A model's id or an alias.")]


async def _loaded(model_id: ModelName, service: Service) -> LoadedModel:
    return service.cache.peek(model_id) or await run_in_threadpool(service.cache.get, model_id)


Loaded = Annotated[LoadedModel, Depends(_loaded)]
