"""Replies for a person at a browser."""

import re

from starlette.requests import Request
from starlette.responses import HTMLResponse

from service.api.headers import headers_of, prefers_to_json
from service.reports.templating import templates

PAGES = re.compile(r"/|/models/[^/]+/(report|plots/[^/]+)")  # Pages and pictures for people.
# Pages show callers' text, so nothing in them may run or load.
INERT = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:"}
# The home page runs the service's own script file, and still none that is written into it.
OWN_SCRIPTS = {name: f"{policy}; script-src 'self'; connect-src 'self'" for name, policy in INERT.items()}
_SIGN_OUT_PLACE = "<!-- sign out -->"  # In base.html.


def html_reply(request: Request, page: str, status: int = 200, policy: dict[str, str] = INERT) -> HTMLResponse:
    """A page is rendered alike for everyone. Whoever gave a key at the browser's prompt also gets a way out."""
    if request.headers.get("authorization", "").lower().startswith("basic ") and status != 401:
        link = f'<a class="sign-out" href="{request.scope["prefix"]}/sign-out">Sign out</a>'
        page = page.replace(_SIGN_OUT_PLACE, link, 1)
    return HTMLResponse(page, status, policy | {"cache-control": "no-store"})  # Back must not undo signing out.


def render(request: Request, template: str, **values: object) -> str:
    """A page that can appear at any address, and so starts its links with `prefix`."""
    return templates.get_template(template).render(prefix=request.scope["prefix"], **values)


def wants_page(request: Request) -> bool:
    return request.method == "GET" and prefers_to_json(headers_of(request.scope).get(b"accept", b""), b"text/html")
