"""An id, a log line and a count for every request."""

import logging
import os
import re
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi import logs
from meltemi.metrics.traffic import count_request

log = logging.getLogger("meltemi.request")
_REQUEST_ID = re.compile(r"[A-Za-z0-9.-]{1,40}")
PROBES = ("/health", "/ready")


class Tracing:
    """A caller's own `X-Request-ID` is kept. The query is not logged, since a sign-in link has its token there."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given, started, status = Headers(scope=scope).get("x-request-id", ""), time.perf_counter(), 500
        request_id = given if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex()
        logs.context.set({"request_id": request_id})

        async def labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self.app(scope, receive, labelled)
        finally:
            seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", None)
            count_request(scope["method"] if route and status != 405 else "other", route or "other", status, seconds)
            if status >= 400 or scope["path"] not in PROBES:
                fields = {"status": status, "ms": round(1000 * seconds, 1)}
                level = logging.WARNING if status >= 500 else logging.INFO
                log.log(level, "%s %.200s", scope["method"], scope["path"], extra={"fields": fields})
