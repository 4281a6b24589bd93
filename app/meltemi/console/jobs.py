"""What the workers are doing, and have done."""

from collections.abc import Mapping

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import assets_named
from meltemi.jobs.queue import list_jobs, live_workers
from meltemi.web import Document

JOBS_A_PAGE = 50


def jobs_view(
    connection: sa.Connection, caller: Caller, wanted: Mapping[str, str | None], number: int, now: int
) -> Document:
    jobs = list_jobs(connection, caller, limit=JOBS_A_PAGE + 1, offset=(number - 1) * JOBS_A_PAGE, **wanted)
    return {
        "jobs": jobs[:JOBS_A_PAGE],
        "has_more": len(jobs) > JOBS_A_PAGE,
        "sites": {asset.id: asset.site for asset in assets_named(connection, {job["asset"] for job in jobs})},
        "workers": live_workers(connection, now),
    }
