"""Health checks and metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import PlainTextResponse

from service.api.runtime import Service
from service.api.schemas.resources import Health
from service.errors import Unavailable

router = APIRouter(tags=["operations"])


@router.get("/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """Answers while the process is up."""
    return Health(status="live")


@router.get("/health/ready", openapi_extra={"security": []})
async def ready(service: Service) -> Health:
    """Answers 200 while a job could be stored and start at full speed. Otherwise 503, saying why."""
    await service.store.health.confirm_async()
    if service.worker and (obstacle := service.worker.obstacle):
        raise Unavailable(obstacle)
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Service) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(generate_latest(service.monitoring.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
