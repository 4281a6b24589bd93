"""The worker process: DBOS runs the jobs, while plain loops plan them and watch over other workers."""

import logging
import logging.config
import os
import signal
import threading
import uuid
from collections.abc import Callable, Mapping
from functools import partial

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from meltemi import clock, logs
from meltemi.deployment import Deployment
from meltemi.jobs import running
from meltemi.jobs.children import CORES, warm_up
from meltemi.jobs.queue import APPLICATION_VERSION, SILENT_SECONDS, WORKFLOW, queue_depths
from meltemi.jobs.running import Job
from meltemi.jobs.tables import workers
from meltemi.measurements.readings.packing import Packer
from meltemi.measurements.weather.feed import fetch_weather
from meltemi.metrics.scorecards import refresh_scorecards
from meltemi.schedule.alert_watch import AlertWatch
from meltemi.schedule.forecast_pool import PROCESSES, ForecastPool, forecast_in_turn
from meltemi.schedule.housekeeping import keep_house
from meltemi.schedule.planner import ASSETS_AT_ONCE, Planner
from meltemi.training.backtests import run_backtest
from meltemi.training.fitting import train_models
from meltemi.training.refitting import refit_versions
from meltemi.web import Document
from meltemi.webhooks import delivering
from meltemi_models.basics.periods import HOUR

log = logging.getLogger(__name__)


HANDLERS: Mapping[str, Callable[[Job], Document]] = {
    "train": train_models,
    "refit": refit_versions,
    "forecast": forecast_in_turn,
    "backtest": run_backtest,
    "weather": fetch_weather,
}
# For each queue, how many workflows run at once. There are so many forecasts that each process has its next waiting.
AT_ONCE = {"train": CORES, "refit": CORES, "forecast": 2 * PROCESSES + 1, "backtest": 1, "weather": 1, "backfill": 1}
# DBOS's own look at a queue is costly, so it is woken for new work. Only what was taken over waits this long.
POLLING_SECONDS = 3
HEARTBEAT_SECONDS = 5


def work(deployment: Deployment, *, parent: int | None = None) -> None:
    """Runs until a signal, or until the process `parent` is gone."""
    logging.config.dictConfig(logs.configuration(deployment.settings.log_level))
    worker_id, stopping = uuid.uuid4().hex, threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    warm_up([ForecastPool.__module__])
    _beat(deployment, worker_id, clock.now())
    pool = ForecastPool(deployment)
    _launch(deployment, worker_id, pool)
    chores: list[tuple[float, Callable[[int], None]]] = [
        (HEARTBEAT_SECONDS, partial(_beat, deployment, worker_id)),
        (HEARTBEAT_SECONDS, partial(_take_over, deployment, worker_id)),
        (0.2, partial(_wake_queues, deployment)),
        (0.5, Planner(deployment).tick),
        (HEARTBEAT_SECONDS, partial(refresh_scorecards, deployment)),
        (HEARTBEAT_SECONDS, Packer(deployment.database).tick),
        (0.5, partial(delivering.queue_deliveries, deployment.database)),
        (2, AlertWatch(deployment.database).tick),
        (HEARTBEAT_SECONDS, pool.end_if_idle),
        (HOUR, partial(keep_house, deployment)),
    ]
    for seconds, chore in chores:
        threading.Thread(target=_repeat, args=(chore, seconds, stopping), daemon=True).start()
    log.info("the worker is running")
    while not stopping.wait(0.5) and parent in (None, os.getppid()):
        pass
    stopping.set()
    DBOS.destroy(workflow_completion_timeout_sec=3)
    # Marked as long silent, so that the next worker takes over its unfinished jobs at once.
    _beat(deployment, worker_id, 0)
    # DBOS's threads would keep the process alive until a running fit has ended.
    os._exit(0)


def _launch(deployment: Deployment, worker_id: str, pool: ForecastPool) -> None:
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=(running.MAX_ATTEMPTS + 1) * ASSETS_AT_ONCE)
    def run_jobs(*job_ids: str) -> None:
        # A job is safe to repeat, so it needs no step of DBOS's to record that it ran. Only forecasts come in groups.
        if len(job_ids) == 1 or not pool.took_over(job_ids):
            for job_id in job_ids:
                running.run(deployment, job_id, HANDLERS)

    @DBOS.workflow(name=delivering.WORKFLOW)
    def deliver(webhook_key: int) -> None:
        _attempt(partial(delivering.deliver, deployment, webhook_key))

    DBOS(
        config={
            "name": "meltemi",
            "system_database_url": deployment.database.url.render_as_string(hide_password=False),
            "application_version": APPLICATION_VERSION,
            "executor_id": worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    for name in (*AT_ONCE, delivering.QUEUE):
        DBOS.register_queue(
            name,
            worker_concurrency=AT_ONCE.get(name),
            polling_interval_sec=POLLING_SECONDS,
            on_conflict="always_update",
        )


def _wake_queues(deployment: Deployment, _now: int) -> None:
    with deployment.database.read() as connection:
        waiting = {kind for kind, status in queue_depths(connection) if status == "queued"}
    for name in waiting | ({"backfill"} if "weather" in waiting else set()):
        DBOS.wake_queue(name)


def _repeat(chore: Callable[[int], None], seconds: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        _attempt(partial(chore, clock.now()))
        stopping.wait(seconds)


def _attempt(chore: Callable[[], None]) -> None:
    """What it leaves undone is found to be due again."""
    try:
        chore()
    except sa.exc.OperationalError as error:
        log.warning("the database does not answer: %s", error.orig)
    except Exception:
        log.exception("a chore of the worker failed")


def _beat(deployment: Deployment, worker_id: str, now: int) -> None:
    with deployment.database.write() as connection:
        if not connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=now)).rowcount:
            connection.execute(workers.insert().values(id=worker_id, seen_at=now))


def _take_over(deployment: Deployment, worker_id: str, now: int) -> None:
    """DBOS leaves it to us to notice a dead worker, and to queue its jobs again."""
    is_silent = (workers.c.seen_at < now - SILENT_SECONDS) & (workers.c.id != worker_id)
    with deployment.database.read() as connection:
        silent = list(connection.scalars(sa.select(workers.c.id).where(is_silent)))
    if silent:
        DBOS.recover_workflows(silent)
        with deployment.database.write() as connection:
            connection.execute(workers.delete().where(is_silent, workers.c.id.in_(silent)))
