"""Deleting what is of no more use: old jobs, old fitted models and, if asked for, superseded forecasts."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sa
from dbos import DBOS

from meltemi.assets.store import asset_by_key
from meltemi.assets.tables import assets
from meltemi.deployment import Deployment
from meltemi.forecasts.retention import delete_superseded
from meltemi.jobs.tables import jobs
from meltemi.measurements.weather.store import describe_batches
from meltemi.problems import NotFound
from meltemi.training.pruning import drop_old_fits
from meltemi.webhooks.delivering import drop_old_deliveries
from meltemi_models.basics.periods import DAY, HOUR

log = logging.getLogger(__name__)
JOBS_KEPT = {"train": 90 * DAY, "refit": 90 * DAY, "backtest": 365 * DAY, "forecast": 2 * DAY, "weather": 2 * DAY}


def keep_house(deployment: Deployment, now: int) -> None:
    """In short transactions, so that no push waits for it."""
    database, days = deployment.database, deployment.settings.keep_superseded_days
    for kind, seconds in JOBS_KEPT.items():
        with database.write() as connection:
            connection.execute(jobs.delete().where(jobs.c.kind == kind, jobs.c.finished_at < now - seconds))
    drop_old_fits(database, now)
    drop_old_deliveries(database, now)
    describe_batches(database)
    with database.read() as connection:
        keys = connection.scalars(sa.select(assets.c.key)).all() if days else ()
    for key in keys:
        with suppress(NotFound), database.write() as connection:
            delete_superseded(connection, asset_by_key(connection, key, lock=True), before=now - (days or 0) * DAY)
    before = datetime.fromtimestamp(now - HOUR, UTC).isoformat()
    finished = partial(
        DBOS.list_workflows, status=["SUCCESS", "ERROR"], end_time=before, load_input=False, load_output=False
    )
    while old := finished(limit=500):
        DBOS.delete_workflows([workflow.workflow_id for workflow in old])
    log.info("housekeeping is done")
