"""The FastAPI application."""

import json
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from service.api.openapi import DESCRIPTION, build_document
from service.api.replies import problems
from service.api.routes import aliases, browser, datasets, inference, jobs, models, operations, predictions, reports
from service.errors import Problem

_ROUTERS = [
    routes.router for routes in (jobs, predictions, models, reports, datasets, aliases, inference, operations, browser)
]
# The first segment of every route's path.
SECTIONS = {route.path.split("/")[1] for router in _ROUTERS for route in router.routes if isinstance(route, Route)}


def create_app() -> FastAPI:
    app = FastAPI(
        title="Shrinkage",
        version=version("shrinkage"),
        description=DESCRIPTION,
        openapi_url=None,  # routes/browser.py serves it, and Swagger.
        redirect_slashes=False,  # Its redirects guess the scheme and host, wrongly behind a proxy.
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        app.include_router(router)
    for kind in (Problem, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, problems.handle)
    app.openapi = cache(lambda: build_document(app))  # type: ignore[method-assign]
    return app


def print_document() -> None:
    print(json.dumps(create_app().openapi(), indent=2))
