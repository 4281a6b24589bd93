"""Queueing jobs on DBOS, and the record that users see of each."""

import uuid
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, find_asset
from meltemi.assets.tables import assets
from meltemi.events.log import record
from meltemi.jobs.tables import jobs, workers
from meltemi.problems import Conflict, NotFound, TooMany
from meltemi.read_budget import make_room
from meltemi.web import Document
from meltemi_models.basics.periods import MINUTE

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

# Each kind has a queue of its own, so that a long fit never delays a gate.
Kind = Literal["train", "refit", "forecast", "backtest", "weather"]
Queue = Kind | Literal["backfill"]
WORKFLOW = "run_job"
# Constant, since DBOS's default is a hash of the code, which would strand queued jobs at an upgrade.
APPLICATION_VERSION = "1"
UNFINISHED = jobs.c.finished_at.is_(None)
CANCELLED = "cancelled"
MAX_WAITING = 60
SILENT_SECONDS = 30


@cache
def _client(engine: sa.Engine) -> "DBOSClient":
    from dbos import DBOSClient, DBOSPortableJSONSerializer

    return DBOSClient(system_database_engine=engine, serializer=DBOSPortableJSONSerializer(), lazy=True)


def submit(connection: sa.Connection, kind: Kind, asset: Asset, arguments: Document, *, now: int) -> str:
    """Queue a job within the caller's transaction. The same job, if it is still waiting, stands for it."""
    waiting = connection.execute(jobs.select().filter_by(asset_key=asset.key, kind=kind, status="queued")).all()
    for job in waiting:
        if job.arguments == arguments:
            return str(job.id)
    if len(waiting) >= MAX_WAITING:
        raise TooMany(f"{asset.id} has {MAX_WAITING} {kind} jobs waiting: let them run, or cancel some")
    return submit_together(connection, kind, [(asset, arguments)], now=now)[0]


def submit_together(
    connection: sa.Connection, kind: Kind, work: list[tuple[Asset, Document]], *, now: int, deadline: int | None = None
) -> list[str]:
    """Jobs that one worker runs in a row, so that they share the cost of the queue."""
    ids = [uuid.uuid4().hex for _ in work]
    rows = [
        {"id": job_id, "asset_key": asset.key, "kind": kind, "arguments": arguments, "created_at": now}
        for job_id, (asset, arguments) in zip(ids, work, strict=True)
    ]
    connection.execute(jobs.insert(), rows)
    enqueue(connection, kind, *ids, deadline=deadline)
    return ids


def enqueue(
    connection: sa.Connection, queue: Queue, *job_ids: str, deadline: int | None = None, workflow: str | None = None
) -> None:
    """Of the jobs that have a deadline, the earliest goes first."""
    options: EnqueueOptions = {
        "workflow_name": WORKFLOW,
        "queue_name": queue,
        "workflow_id": workflow or job_ids[0],
        "app_version": APPLICATION_VERSION,
    }
    if deadline is not None:
        options["priority"] = deadline // MINUTE
    _client(connection.engine).enqueue_in_transaction(connection, options, *job_ids)


_DEPTHS = sa.select(jobs.c.kind, jobs.c.status, sa.func.count()).where(UNFINISHED).group_by(jobs.c.kind, jobs.c.status)


def queue_depths(connection: sa.Connection) -> dict[tuple[str, str], int]:
    """By kind and status."""
    return {(kind, status): count for kind, status, count in connection.execute(_DEPTHS)}


def live_workers(connection: sa.Connection, now: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(workers.c.seen_at >= now - SILENT_SECONDS)) or 0


def _visible(caller: Caller) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(assets, *(column.label(f"job_{column.name}") for column in jobs.c)).join_from(jobs, assets)
    return query if caller.assets is None else query.where(assets.c.id.in_(caller.assets))


def _document(row: sa.Row[*tuple[Any, ...]]) -> Document:
    asset = Asset.of(row)
    text = asset.site.clock.text
    shown = {name: getattr(row, f"job_{name}") for name in ("id", "kind", "status", "progress", "result", "error")}
    times = {"created_at": text(row.job_created_at), "finished_at": row.job_finished_at and text(row.job_finished_at)}
    return shown | {"asset": asset.id} | times


def find_job(connection: sa.Connection, job_id: str, caller: Caller) -> Document:
    row = connection.execute(_visible(caller).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound("there is no job with that id that this key can see; finished jobs are not kept for ever")
    return _document(row)


def list_jobs(
    connection: sa.Connection, caller: Caller, *, limit: int, offset: int, **wanted: str | None
) -> list[Document]:
    """The newest first. `wanted` filters by `asset`, `kind` and `status`."""
    columns = {"asset": assets.c.id, "kind": jobs.c.kind, "status": jobs.c.status}
    query = _visible(caller).where(*(columns[name] == value for name, value in wanted.items() if value))
    query = query.order_by(jobs.c.created_at.desc(), jobs.c.id).limit(limit).offset(offset)
    # A backtest's result is long, and takes ten times its text once it is parsed.
    lengths = query.with_only_columns(sa.func.length(sa.cast(jobs.c.result, sa.Text)))
    make_room(10 * sum(length or 0 for length in connection.scalars(lengths)))
    return [_document(row) for row in connection.execute(query)]


_FINISH = jobs.update().where(jobs.c.id == sa.bindparam("job"), UNFINISHED)


def finish(
    connection: sa.Connection, job_id: str, *, now: int, result: Document | None = None, error: str | None = None
) -> bool:
    """Whether the job was still unfinished."""
    outcome: Document = {"status": "failed", "error": error} if error else {"status": "succeeded", "progress": 1}
    return bool(connection.execute(_FINISH, {"job": job_id, "finished_at": now, "result": result} | outcome).rowcount)


def cancel(connection: sa.Connection, job_id: str, caller: Caller, *, now: int) -> None:
    job = find_job(connection, job_id, caller)
    asset = find_asset(connection, job["asset"], caller)
    record(connection, "job.cancelled", {"id": job_id, "kind": job["kind"]}, asset=asset, actor=caller, now=now)
    if not finish(connection, job_id, now=now, error=CANCELLED):
        raise Conflict("the job has already finished")
