"""The memory that reading may take in an API process.

Code asks for room before it loads or builds something that grows with the data. Small requests run side by side. One
that grows large waits for its turn, and one that would grow too large is refused. Jobs and commands have no budget.
"""

import threading
import weakref
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from meltemi.problems import Invalid, TooMany

SMALL_BYTES, MAX_BYTES = 20 * 10**6, 800 * 10**6
# Those that wait hold database connections, so some must be left for others.
MAX_LARGE_REQUESTS, MAX_WAIT_SECONDS = 10, 60
Rows = TypeVar("Rows", bound=Sized)

_turn, _places = threading.Lock(), threading.Semaphore(MAX_LARGE_REQUESTS)


@dataclass
class _Budget:
    held: int = 0
    has_turn: bool = False

    def release(self, size: int) -> None:
        self.held -= size


_current: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def limited() -> Iterator[None]:
    """Around a request."""
    token = _current.set(budget := _Budget())
    try:
        yield
    finally:
        _current.reset(token)
        if budget.has_turn:
            _turn.release()
            _places.release()


def make_room(size: int) -> None:
    """For so many bytes beside those that the request holds."""
    if (budget := _current.get()) is None:
        return
    if budget.held + size > MAX_BYTES:
        raise Invalid(
            f"this would take over {MAX_BYTES // 10**6} MB of memory, the limit for one request: "
            "ask for a shorter period, or for fewer items"
        )
    if budget.held + size > SMALL_BYTES and not budget.has_turn:
        _wait_for_turn()
        budget.has_turn = True


def _wait_for_turn() -> None:
    if _places.acquire(blocking=False):
        if _turn.acquire(timeout=MAX_WAIT_SECONDS):
            return
        _places.release()
    raise TooMany("large requests are answered one at a time, and too many are waiting: try again shortly")


def hold(owner: object, size: int) -> None:
    """Counts so many bytes against the request for as long as their owner lives."""
    if budget := _current.get():
        make_room(size)
        budget.held += size
        weakref.finalize(owner, budget.release, size)


def rows_within(load: Callable[[int], Rows], bytes_each: int, most: int = 2**62) -> Rows:
    """For rows whose number is not known beforehand. `load` gives no more of them than it is asked for."""
    if (budget := _current.get()) is None:
        return load(most)
    while True:
        room = (MAX_BYTES if budget.has_turn else SMALL_BYTES) - budget.held
        limit = min(room // bytes_each + 1, most)
        rows = load(limit)
        make_room(len(rows) * bytes_each)
        if len(rows) < limit or limit == most:
            return rows
