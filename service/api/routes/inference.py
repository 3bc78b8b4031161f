"""/v2: the Open Inference Protocol, which KServe's, Triton's and Seldon's clients speak."""

from functools import partial
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response

from service.api import receiving
from service.api.routes import operations
from service.api.routes.models import view_reply
from service.api.routes.parameters import Loaded, ModelName
from service.api.runtime import Service
from service.api.schemas import bodies
from service.api.schemas.inference import InferenceResponse, ModelMetadata, ModelReadiness, ServerHealth, ServerMetadata
from service.api.schemas.queries import EvaluateQuery
from service.api.tasks import inference
from service.errors import NotFound, quoted
from service.store.cache import LoadedModel

router = APIRouter(prefix="/v2", tags=["inference"])

# Each route of a model is also served under its version, which is a model's id.
_VERSIONED = "/models/{model_id}/versions/{version}"
JsonBytes = Annotated[
    int | None,
    Header(alias="Inference-Header-Content-Length", ge=0, description="The JSON's size, if binary tensors follow it."),
]


async def _at_version(request: Request, loaded: Loaded) -> LoadedModel:
    if (asked := request.path_params.get("version", loaded.id)) != loaded.id:
        raise NotFound(f"This name's version is {loaded.id}, not {quoted(asked)}. For another, use its id as the name.")
    return loaded


AtVersion = Annotated[LoadedModel, Depends(_at_version)]


@router.get("")
async def get_server_metadata() -> ServerMetadata:
    """This server's name and version."""
    return ServerMetadata(name="shrinkage", version=version("shrinkage"), extensions=[])


@router.get("/health/live", response_model_exclude_unset=True, openapi_extra={"security": []})
async def server_live() -> ServerHealth:
    """The same check as /health/live."""
    return ServerHealth(live=True)


@router.get("/health/ready", openapi_extra={"security": []})
async def server_ready(service: Service) -> ServerHealth:
    """The same check as /health/ready."""
    await operations.ready(service)
    return ServerHealth()


@router.get(_VERSIONED, include_in_schema=False)
@router.get("/models/{model_id}", response_model=ModelMetadata)
async def get_model_metadata(request: Request, service: Service, model_id: ModelName, loaded: AtVersion) -> Response:
    """A model's inputs and outputs."""
    task = partial(inference.metadata, loaded, model_id)
    return await view_reply(request, service, task, objects=len(loaded.model.columns))


@router.get(f"{_VERSIONED}/ready", include_in_schema=False)
@router.get("/models/{model_id}/ready")
async def model_ready(model_id: ModelName, _: AtVersion) -> ModelReadiness:
    """Load a model, so that its first prediction does not wait."""
    return ModelReadiness(name=model_id, ready=True)


@router.post(f"{_VERSIONED}/infer", include_in_schema=False)
@router.post("/models/{model_id}/infer", response_model=InferenceResponse, openapi_extra=bodies.INFERENCE)
async def infer(
    request: Request, service: Service, model_id: ModelName, loaded: AtVersion, json_bytes: JsonBytes = None
) -> Response:
    """Predict rows that come as one input for each column."""
    async with receiving.receive(request, service) as upload:
        lane = upload.predicting_lane(service.lanes, loaded, EvaluateQuery())
        reply, counts = await lane.run(request.receive, inference.infer, upload, loaded, model_id, json_bytes)
    service.monitoring.count_rows(model_id, counts)
    return Response(reply, media_type="application/json")
