"""The FastAPI application."""

import json
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from service.api import problems
from service.api.openapi import DESCRIPTION, build_document
from service.api.routes import aliases, datasets, jobs, models, operations, predictions, reports
from service.errors import Problem


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="Shrinkage",
        version=version("shrinkage"),
        description=DESCRIPTION,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None, "displayRequestDuration": True},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for routes in (jobs, predictions, models, reports, datasets, aliases, operations):
        app.include_router(routes.router)
    for kind in (Problem, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, problems.handle)
    app.openapi = cache(lambda: build_document(app))  # type: ignore[method-assign]
    return app


def print_document() -> None:
    print(json.dumps(create_app().openapi(), indent=2))
