"""What every request passes through: its id, its path, the access check, a log line and the metrics."""

import os
import re
import time
from http import HTTPMethod

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from service.api.app import SECTIONS
from service.api.headers import headers_of
from service.api.middleware.access import Access
from service.api.middleware.addresses import Prefix
from service.api.middleware.quick_predict import ROUTE as PREDICT_ROUTE
from service.api.replies import problems
from service.api.runtime import Runtime
from service.logs import log

_SAFE_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset(HTTPMethod)
# Successes on these are too many to be worth a line each, and are counted in the metrics.
_QUIET_ROUTES = (
    PREDICT_ROUTE,
    "/v2/models/{model_id}/infer",
    "/",
    "/metrics",
    "/health/live",
    "/health/ready",
    "/v2/health/live",
    "/v2/health/ready",
)


class Gate:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app, self._access, self._monitoring = app, Access(runtime.store), runtime.monitoring
        self._prefix = Prefix(runtime.settings.root_path, SECTIONS)
        self._quiet_routes = () if runtime.settings.log_level == "debug" else _QUIET_ROUTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers, status = time.perf_counter(), headers_of(scope), 0
        given = headers.get(b"x-request-id")
        own_id = given if given and _SAFE_ID.fullmatch(given) else os.urandom(8).hex().encode()
        bind_contextvars(request_id=own_id.decode())
        prefix, asked = self._prefix, scope["path"]
        scope["prefix"], scope["path"] = prefix.path, prefix.route_path(asked)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] += [(b"x-request-id", own_id), (b"x-content-type-options", b"nosniff")]
                if prefix.path:
                    message["headers"] = prefix.added_to(message["headers"])
            await send(message)

        try:
            self._access.check(scope, headers)
            redirect = scope["path"] != asked and prefix.page_redirect(asked, scope)
            await (redirect or self._app)(scope, receive, send_with_id)
        except Exception as error:
            if not status:  # Otherwise the framework has answered, and only raises it again.
                refusal = await problems.handle(Request(scope), error)
                await refusal(scope, receive, send_with_id)
        seconds = time.perf_counter() - started
        # The route's pattern, never the path or query, which hold the caller's text.
        route = scope.get("quick_route") or getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._monitoring.request_seconds(method, route, status).observe(seconds)
        if status >= 400 or route not in self._quiet_routes:
            log.info("request", method=method, route=route, status=status, seconds=round(seconds, 4))
