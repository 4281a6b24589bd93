"""An ETag on every answer to a GET, a 304 for a caller who has that answer already, and `If-Match` on changes."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi.failures import problem
from meltemi.problems import PreconditionFailed
from meltemi.server.deadlocks import replaying
from meltemi.web import etag_of, holds, require_match

# Its routes compare the tag themselves, within their transaction.
_ASSET = re.compile(r"/assets/[^/]+")


class Conditional:
    """It runs after the route, so a 304 is never given to a caller whom the route would refuse."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] == "GET":
            await self._get(scope, receive, send)
        elif scope["type"] == "http" and "if-match" in Headers(scope=scope) and not _ASSET.fullmatch(scope["path"]):
            await self._change_if_unchanged(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _change_if_unchanged(self, scope: Scope, receive: Receive, send: Send) -> None:
        seen: list[Message] = []

        async def keep(message: Message) -> None:
            seen.append(message)

        await self._get({**scope, "method": "GET", "state": {}}, replaying(b"", receive), keep)
        status, request = seen[0]["status"], Request(scope)
        # The route's own refusal says more, and `*` asks only that the thing exists.
        if status not in (401, 403, 404, 503) and request.headers["if-match"] != "*":
            try:
                require_match(request.headers, Headers(scope=seen[0]).get("etag"))
            except PreconditionFailed as stale:
                return await problem(request, stale.status, stale.detail)(scope, receive, send)
        return await self.app(scope, receive, send)

    async def _get(self, scope: Scope, receive: Receive, send: Send) -> None:
        start: Message | None = None

        async def tagged(message: Message) -> None:
            nonlocal start
            if message["type"] == "http.response.start" and message["status"] in (200, 304):
                start = message
                return
            if start is not None:
                if not message.get("more_body"):
                    message = _settled(start, message, Headers(scope=scope))
                await send(start)
                start = None
            await send(message)

        await self.app(scope, receive, tagged)


def _settled(start: Message, body: Message, request: Headers) -> Message:
    headers = MutableHeaders(scope=start)
    tag = headers.get("etag") or headers.setdefault("etag", etag_of(body.get("body", b"")))
    headers.setdefault("cache-control", "private, no-cache")
    headers.append("vary", "Accept")
    if not holds(request, tag):
        return body
    start["status"] = 304
    del headers["content-length"]
    return {"type": "http.response.body"}
