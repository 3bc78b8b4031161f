"""Health checks and metrics."""

import sqlalchemy as sa
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import PlainTextResponse

from service.api.runtime import Service
from service.api.schemas import Health
from service.errors import Unavailable

router = APIRouter(tags=["operations"])


@router.get("/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """Answers while the process is up."""
    return Health(status="live")


@router.get("/health/ready", openapi_extra={"security": []})
def ready(service: Service) -> Health:
    """Answers 200 once the database is reachable and a job could start at full speed, and 503 otherwise."""
    if not service.is_warm:
        raise Unavailable("The solvers are still warming up. Try again shortly.")
    with service.store.transaction() as connection:
        connection.execute(sa.select(1))
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Service) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
