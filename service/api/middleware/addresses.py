"""Between the address that a caller uses and the path that routes know, which has no prefix or final slash."""

import re
from collections.abc import Collection
from urllib.parse import quote

from starlette.responses import RedirectResponse
from starlette.types import Scope

from service.api.replies.pages import PAGES


class Prefix:
    """The path under which a proxy shows the service. The proxy may strip it from requests, or not."""

    def __init__(self, path: str, sections: Collection[str]) -> None:
        """`sections` are the first segments of all routes, such as `models`."""
        self.path = path
        # A prefix can be spelled like a route, as /models is, so it counts only where a route follows it.
        endings = ["/$", *(f"/{re.escape(section)}(/|$)" for section in sections if section)]
        if path[1:] not in sections:
            endings.append("$")
        self._pattern = re.compile(f"{re.escape(path)}(?={'|'.join(endings)})")

    def route_path(self, asked: str) -> str:
        if self.path and self._pattern.match(asked):
            asked = asked[len(self.path) :]
        return asked.rstrip("/") or "/"

    def page_redirect(self, asked: str, scope: Scope) -> RedirectResponse | None:
        """A page's links are relative, so a final slash too many or too few would break them."""
        path = scope["path"]
        if scope["method"] != "GET" or not PAGES.fullmatch(path) or asked.endswith("/") == path.endswith("/"):
            return None
        query = scope["query_string"].decode("latin-1")
        return RedirectResponse(quote(path) + (f"?{query}" if query else ""), 308)

    def added_to(self, headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        """Routes write `Location` as a path, since only the caller knows the scheme and host that it used."""
        return [(name, self.path.encode() + value if name == b"location" else value) for name, value in headers]
