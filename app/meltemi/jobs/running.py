"""A job as the worker runs it."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NoReturn, TypeVar

import psutil
import sqlalchemy as sa

from meltemi import clock, logs
from meltemi.assets.store import Asset, asset_by_key
from meltemi.database import DATABASE_AWAY
from meltemi.deployment import Deployment
from meltemi.jobs.children import forkserver, start_as_child
from meltemi.jobs.queue import UNFINISHED, Queue, enqueue, finish
from meltemi.jobs.tables import jobs
from meltemi.problems import Problem
from meltemi.web import Document
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
Result = TypeVar("Result")


class JobFailed(Exception):
    """Its message is fit to show to a user. `result` is what the job did all the same."""

    def __init__(self, message: str, result: Document | None = None) -> None:
        super().__init__(message)
        self.result = result


class JobCancelled(BaseException):
    """Not an `Exception`, so that a job which carries on after one model's failure still stops."""


class JobMoved(BaseException):
    """The job is unfinished, and goes on in another queue."""


@dataclass(frozen=True)
class Job:
    id: str
    asset: Asset
    arguments: Document
    deployment: Deployment

    def report(self, progress: float) -> None:
        with self.deployment.database.write() as connection:
            connection.execute(
                jobs.update().where(jobs.c.id == self.id, UNFINISHED).values(progress=round(progress, 3))
            )

    def move(self, queue: Queue, **arguments: object) -> NoReturn:
        """Its handler is called again from another queue, with some more arguments."""
        from dbos import DBOS  # slow to import

        def hand_over() -> None:
            waiting = {"arguments": self.arguments | arguments, "status": "queued", "attempts": 0}
            with self.deployment.database.write() as connection:
                if connection.execute(jobs.update().where(jobs.c.id == self.id, UNFINISHED).values(waiting)).rowcount:
                    enqueue(connection, queue, self.id, workflow=f"{self.id}-{queue}")

        # Within a workflow, DBOS lets only a step queue another.
        DBOS.run_step({"name": "move"}, hand_over)
        raise JobMoved

    def isolated(self, work: Callable[[], Result]) -> Result:
        """Run in a child process, which is ended if it takes too long or too much memory, or the job is cancelled."""
        receiver, sender = forkserver.Pipe(duplex=False)
        child = forkserver.Process(target=_child, args=(work, sender, logs.context.get()), daemon=True)
        limit, megabytes = self.deployment.settings.fit_seconds, self.deployment.settings.fit_megabytes
        deadline = time.monotonic() + limit
        with receiver:
            with sender:
                child.start()
            try:
                self._check_wanted()
                while not receiver.poll(min(limit, 0.25)):
                    self._check_wanted()
                    if time.monotonic() > deadline:
                        raise JobFailed(f"it was ended after {limit:g} s, the limit set by MELTEMI_FIT_SECONDS")
                    if _resident_bytes(child.pid) > megabytes * 2**20:
                        raise JobFailed(f"it was ended at {megabytes} MB, the limit set by MELTEMI_FIT_MEGABYTES")
                result: Result
                result, error = receiver.recv()
            except EOFError:
                raise JobFailed("its process was killed, perhaps for want of memory") from None
            finally:
                child.kill()
                child.join()
        if error:
            raise JobFailed(error)
        return result

    def _check_wanted(self) -> None:
        with self.deployment.database.read() as connection:
            if not connection.execute(jobs.select().where(jobs.c.id == self.id, UNFINISHED)).first():
                raise JobCancelled


def _resident_bytes(pid: int | None) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def _child(work: Callable[[], object], sender: Connection, context: dict[str, str] | None) -> None:
    start_as_child("WARNING")
    logs.context.set(context)
    try:
        sender.send((work(), None))
    except Exception as error:
        sender.send((None, explain(error)))


def explain(error: Exception) -> str:
    if isinstance(error, JobFailed | Problem | BadRequestError | NotEnoughHistoryError):
        return str(error)
    log.error("a job failed unexpectedly", exc_info=error)
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


Handlers = Mapping[str, Callable[[Job], Document]]
_START = jobs.update().where(jobs.c.id == sa.bindparam("job"), UNFINISHED).returning(jobs)
_START = _START.values(status="running", attempts=jobs.c.attempts + sa.bindparam("counted"))


def run(deployment: Deployment, job_id: str, handlers: Handlers) -> None:
    """Safe to repeat: a worker that froze may wake and finish a job that another has taken over.

    It outlasts a database that is away or full, which is no fault of the job's and so costs it no attempt.
    """
    counted = True
    while True:
        try:
            return _run(deployment, job_id, handlers, counted=counted)
        except DATABASE_AWAY as error:
            counted = False
            log.warning("the database does not answer: %s", getattr(error, "orig", error))
            time.sleep(2)


def _run(deployment: Deployment, job_id: str, handlers: Handlers, *, counted: bool) -> None:
    with deployment.database.write() as connection:
        row = connection.execute(_START, {"job": job_id, "counted": int(counted)}).first()
        if row is None:
            return
        job = Job(job_id, asset_by_key(connection, row.asset_key), row.arguments, deployment)
    logs.context.set({"job": job_id, "asset": job.asset.id})
    result = error = None
    try:
        if row.attempts > MAX_ATTEMPTS:
            raise JobFailed(f"the worker stopped {MAX_ATTEMPTS} times while it ran this job")
        result = handlers[row.kind](job)
    except (JobCancelled, JobMoved):
        return
    except DATABASE_AWAY:
        raise
    except Exception as failure:
        result, error = failure.result if isinstance(failure, JobFailed) else None, explain(failure)
        log.warning("%s of %s failed: %s", row.kind, job.asset.id, error)
    with deployment.database.write() as connection:
        finish(connection, job_id, now=clock.now(), result=result, error=error)
