"""An ETag on every answer to a GET, and a 304 for a caller who has that answer already."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi.web import etag_of, holds


class Conditional:
    """It runs after the route, so a 304 is never given to a caller whom the route would refuse."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET":
            await self.app(scope, receive, send)
            return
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
