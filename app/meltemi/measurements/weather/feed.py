"""The job that fetches an asset's weather, and fills in past forecasts for the days that it has readings."""

import numpy as np
import sqlalchemy as sa

from meltemi import clock
from meltemi.assets.store import Asset, lock_assets, users_of
from meltemi.jobs.running import Job
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.weather import open_meteo
from meltemi.measurements.weather.store import store_runs
from meltemi.measurements.weather.tables import weather_runs
from meltemi.web import Document
from meltemi_models.basics.periods import DAY

# Open-Meteo's archive of past runs mostly starts in January 2024.
ARCHIVE_START = 1_704_067_200
DAYS_PER_REQUEST = 90
BACKFILL_DAYS = 3 * 365


def backfill_start(connection: sa.Connection, asset: Asset, now: int) -> int | None:
    """The first day that has readings to learn from. Wells and rivers learn from measured weather instead."""
    learners = [each for each in (asset, *users_of(connection, asset)) if each.site.traits.learns_from_forecasts]
    firsts = [extent[0] for each in learners if (extent := target_extent(connection, each, now))]
    return (
        asset.site.market.days.number(max(min(firsts), ARCHIVE_START + DAY, now - BACKFILL_DAYS * DAY))
        if firsts
        else None
    )


def credits_of(sources: list[Asset]) -> list[str]:
    """What the feed's licence asks to stand wherever its data is shown."""
    return [open_meteo.CREDIT] if any(each.site.weather_feed for each in sources) else []


def fetch_weather(job: Job) -> Document:
    asset, settings = job.asset, job.deployment.settings
    if not asset.site.weather_feed:
        return {}

    def store(rows: open_meteo.Rows) -> int:
        with job.deployment.database.write() as connection:
            lock_assets(connection, [asset])
            return store_runs(connection, asset, rows.issued, rows.times, rows.values, now=clock.now())

    stored = store(open_meteo.latest_run(settings, asset.site, arrival=clock.now))
    market, now = asset.site.market, clock.now()
    with job.deployment.database.read() as connection:
        first = backfill_start(connection, asset, now)
        oldest = connection.scalar(
            sa.select(sa.func.min(weather_runs.c.issued_at)).where(weather_runs.c.asset_key == asset.key)
        )
    # Backwards from the first day whose gate saw a run, so that an interrupted backfill goes on where it stopped.
    day = market.days.number(oldest or now) + 1
    stop = min(day + (market.gate_of(day) < (oldest or now)), market.days.number(now) + 1)
    ends = range(stop, first, -DAYS_PER_REQUEST) if first is not None else range(0)
    for done, end in enumerate(ends, 1):
        rows = open_meteo.past_runs(settings, asset.site, max(end - DAYS_PER_REQUEST, ends.stop), end)
        if not any(np.isfinite(column).any() for column in rows.values.values()):
            break
        stored += store(rows)
        job.report(done / len(ends))
    return {"stored": stored, "credit": open_meteo.CREDIT}
