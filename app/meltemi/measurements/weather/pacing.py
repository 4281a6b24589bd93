"""Keeping a worker's calls to a provider under its rate limit, with the newest runs ahead of any backfill."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    """Live calls wait only for each other. A backfill's call waits until all calls so far have been paid for."""

    def __init__(self) -> None:
        self._live, self._past, self._counting = threading.Lock(), threading.Lock(), threading.Lock()
        self._paid_until = 0.0

    @contextmanager
    def call(self, pause: float, *, live: bool) -> Iterator[None]:
        with self._live if live else self._past:
            while not live and (wait := self._paid_until - time.monotonic()) > 0:
                time.sleep(wait)
            yield
            with self._counting:
                self._paid_until = max(self._paid_until, time.monotonic()) + pause
            if live:
                time.sleep(pause)
