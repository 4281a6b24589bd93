"""Where a worker computes its forecasts: in a thread or, for a fleet's round, in a process on each core."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

from meltemi.database import DATABASE_AWAY
from meltemi.deployment import Deployment
from meltemi.forecasts.serving import run_forecast
from meltemi.jobs import running
from meltemi.jobs.children import CORES, forkserver, start_as_child
from meltemi.jobs.queue import queue_depths
from meltemi.settings import Settings
from meltemi.web import Document

log = logging.getLogger(__name__)

# Each takes memory and two connections. More would wait for the planner, which queues their jobs from one thread.
PROCESSES = min(CORES, 4)
# With fewer forecasts waiting, a thread is done before new processes have warmed up.
MIN_BACKLOG = 40
IDLE_SECONDS = 60

_turn = threading.Lock()


def forecast_in_turn(job: running.Job) -> Document:
    """Threads that compute at once only slow each other down. None waits long, so a slow model stops no other group."""
    with ExitStack() as stack:
        if _turn.acquire(timeout=2):
            stack.callback(_turn.release)
        return run_forecast(job)


@dataclass
class ForecastPool:
    """Its processes last as long as a round, and then give their memory back."""

    deployment: Deployment
    _executor: ProcessPoolExecutor | None = None
    _last_used: float = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def took_over(self, job_ids: Sequence[str]) -> bool:
        """Whether its processes ran these forecasts. If one dies, its job is begun again and loses an attempt."""
        if not self._is_worthwhile():
            return False
        for _ in range(running.MAX_ATTEMPTS):
            executor = None
            try:
                with self._lock:
                    executor = self._executor = self._executor or self._started()
                    self._last_used = time.monotonic()
                    outcome = executor.submit(_issue_all, job_ids)
                outcome.result()
            except Exception as error:
                log.warning("a process for forecasts has ended or could not start: %r", error)
                with self._lock:
                    # Another group may have started a new one already.
                    if self._executor is executor:
                        self._executor = None
            else:
                return True
        return False

    def _is_worthwhile(self) -> bool:
        if self._executor:
            return True
        if PROCESSES == 1:
            return False
        try:
            with self.deployment.database.read() as connection:
                return queue_depths(connection).get(("forecast", "queued"), 0) >= MIN_BACKLOG
        except DATABASE_AWAY:
            # The jobs themselves wait for it.
            return False

    def _started(self) -> ProcessPoolExecutor:
        level = self.deployment.settings.log_level
        return ProcessPoolExecutor(PROCESSES, forkserver, initializer=start_as_child, initargs=(level,))

    def end_if_idle(self, _now: int) -> None:
        """Work that it has been given is finished first."""
        with self._lock:
            if self._executor and time.monotonic() > self._last_used + IDLE_SECONDS:
                self._executor.shutdown(wait=False)
                self._executor = None


@cache
def _own_deployment() -> Deployment:
    return Deployment(Settings())


def _issue_all(job_ids: Sequence[str]) -> None:
    for job_id in job_ids:
        running.run(_own_deployment(), job_id, {"forecast": run_forecast})
