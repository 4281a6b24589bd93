"""Bounds the memory that reading takes, and gives it back after a large request."""

import ctypes
import time
from contextlib import nullcontext

from starlette.types import ASGIApp, Receive, Scope, Send

from meltemi.read_budget import limited

LARGE_SECONDS = 0.05
POSTS_THAT_READ = ("/forecasts", "/pumping-allowance")
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


class ReadBudget:
    """For all that a read key can ask for. Plans read no stored data, and need none."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reads = scope["type"] == "http" and (scope["method"] == "GET" or scope["path"].endswith(POSTS_THAT_READ))
        with limited() if reads else nullcontext():
            await self.app(scope, receive, send)


class GiveBack:
    """glibc would keep freed memory, and in a heap for each thread."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.is_glibc = app, hasattr(_libc, "malloc_trim")
        if self.is_glibc:
            _libc.mallopt(_M_ARENA_MAX, 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.process_time()
        await self.app(scope, receive, send)
        if self.is_glibc and time.process_time() - started > LARGE_SECONDS:
            _libc.malloc_trim(0)
