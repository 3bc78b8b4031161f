"""Swagger, the document that it reads, and signing out."""

from fastapi import APIRouter, Request, Response
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from service.api.headers import password_in
from service.api.replies import pages
from service.api.replies.data import json_reply
from service.api.schemas import bodies
from service.errors import Unauthorized

router = APIRouter(include_in_schema=False)

_ASSETS = StaticFiles(packages=[("fastapi_offline", "static"), ("service.api", "assets")])


@router.get("/docs")
async def swagger(request: Request) -> Response:
    example_models = [bodies.EXAMPLE_YES_NO, bodies.EXAMPLE_MODEL]
    return HTMLResponse(pages.render(request, "swagger.html", example_models=example_models))


@router.get("/docs/assets/{name}")
async def asset(request: Request, name: str) -> Response:
    return await _ASSETS.get_response(name, request.scope)


@router.get("/openapi.json")
def document(request: Request) -> Response:
    prefix = request.scope["prefix"]
    return json_reply(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/sign-out")
async def sign_out(request: Request) -> Response:
    """A browser keeps a password until another is accepted, so the page's script gives one that opens nothing."""
    if pages.wants_page(request):
        return HTMLResponse(pages.render(request, "sign_out.html"))
    if password_in(request.headers.get("authorization", "").encode("latin-1")) != b"signed-out":
        raise Unauthorized("Open this address in a browser to sign out.")
    return Response(status_code=204, headers={"cache-control": "no-store"})
