"""Gives memory back after a large request. glibc would keep it, and in a heap for each thread."""

import ctypes
import time

from starlette.types import ASGIApp, Receive, Scope, Send

LARGE_SECONDS = 0.05
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


class GiveBack:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self.is_glibc = app, hasattr(_libc, "malloc_trim")
        if self.is_glibc:
            _libc.mallopt(_M_ARENA_MAX, 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.process_time()
        await self.app(scope, receive, send)
        if self.is_glibc and time.process_time() - started > LARGE_SECONDS:
            _libc.malloc_trim(0)
