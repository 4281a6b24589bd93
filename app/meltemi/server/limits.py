"""Limits on the size of a request, and on how much of the service one client can take."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi.access.guards import recognised
from meltemi.deployment import Deployment
from meltemi.failures import problem
from meltemi.problems import TooLarge
from meltemi.server.tracing import PROBES

MAX_SETTINGS_BYTES = 2 * 2**20
# Of one client's open requests, this many are worked on and the rest wait, so that other clients still get threads.
AT_ONCE, MAX_OPEN = 10, 128
BURST_SECONDS = 30
MAX_CLIENTS = 10_000


class BodyLimit:
    """Refuses a body past the limit as it arrives. A route that takes uploads raises it in `state.max_bytes`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        def check(size: int) -> None:
            limit = scope.get("state", {}).get("max_bytes", MAX_SETTINGS_BYTES)
            if size > limit:
                raise TooLarge(
                    f"the body is over {limit >> 20} MiB, the limit here; `meltemi import` takes larger files"
                )

        async def counted() -> Message:
            nonlocal received
            check(int(dict(scope["headers"]).get(b"content-length", 0)))
            message = await receive()
            check(received := received + len(message.get("body", b"")))
            return message

        await self.app(scope, counted if scope["type"] == "http" else receive, send)


@dataclass
class _Client:
    open: int = 0
    paid_until: float = 0
    """When its requests so far would have ended, had they come at the permitted rate."""
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))


class ClientLimit:
    """A client is a key or, until its key has proved good, an address. Each process counts for itself."""

    def __init__(self, app: ASGIApp, deployment: Deployment) -> None:
        self.app, self.deployment, self.rate = app, deployment, deployment.settings.requests_per_second
        self.clients: dict[str, _Client] = defaultdict(_Client)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self.app(scope, receive, send)
        request, now = Request(scope), time.monotonic()
        if len(self.clients) > MAX_CLIENTS:
            self.clients = defaultdict(_Client, {name: each for name, each in self.clients.items() if each.open})
        client = self.clients[recognised(self.deployment, request) or f"at {request.client and request.client.host}"]
        if client.open >= MAX_OPEN or client.paid_until > now + BURST_SECONDS:
            limit = (
                f"{MAX_OPEN} requests open at once" if client.open >= MAX_OPEN else f"{self.rate:g} requests a second"
            )
            refusal = problem(request, 429, f"a client can have {limit}: slow down, or send rows in batches")
            return await refusal(scope, receive, send)
        client.paid_until = max(client.paid_until, now) + 1 / self.rate
        client.open += 1
        try:
            async with client.turns:
                await self.app(scope, receive, send)
        finally:
            client.open -= 1
