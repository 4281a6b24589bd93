"""The job that fetches an asset's weather: the newest run, and the past that its readings are to be learnt with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sqlalchemy as sa

from meltemi import clock
from meltemi.assets.store import Asset, lock_assets, users_of
from meltemi.jobs.running import Job
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.weather import archive, open_meteo
from meltemi.measurements.weather.runs import delete_runs
from meltemi.measurements.weather.store import store_runs
from meltemi.measurements.weather.tables import weather_runs
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.data.series import Series

RUN_DAYS_PER_REQUEST = 90
BACKFILL_DAYS = 3 * 365
ARCHIVE_SECONDS_PER_REQUEST = 1800 * DAY
# A well's first reading still answers to the rain of the years before it.
WARM_UP_SECONDS = 3 * YEAR

_runs = weather_runs.c


@dataclass(frozen=True)
class Past:
    """How far back the readings of an asset, or of a station's users, call for weather."""

    runs_from: int | None
    """The first delivery day that needs a past forecast."""
    archive_from: int | None
    measured: list[str]
    """The variables that are needed from the archive."""

    @staticmethod
    def wanted_by(connection: sa.Connection, asset: Asset, now: int) -> "Past":
        forecast_firsts, measured_firsts, measured = [], [], set[str]()
        for learner in (asset, *users_of(connection, asset)):
            extent = target_extent(connection, learner, now)
            if extent and learner.site.traits.learns_from_forecasts:
                forecast_firsts.append(max(extent[0], open_meteo.PAST_RUNS_START + DAY, now - BACKFILL_DAYS * DAY))
            elif extent:
                measured_firsts.append(max(extent[0] - WARM_UP_SECONDS, open_meteo.ARCHIVE_START + DAY))
                measured.update(learner.site.traits.weather)
        runs_from = asset.site.market.days.number(min(forecast_firsts)) if forecast_firsts else None
        return Past(runs_from, min(measured_firsts, default=None), sorted(measured))


def credits_of(sources: list[Asset]) -> list[str]:
    """What the feed's licence asks to stand wherever its data is shown."""
    return [open_meteo.CREDIT] if any(each.site.weather_feed for each in sources) else []


def fetch_weather(job: Job) -> Document:
    """The past is fetched in a queue of its own, where it delays no other asset's newest run.

    A plan without the past is no failure, since trying again would not help.
    """
    if not job.asset.site.weather_feed:
        return {}
    with job.deployment.database.read() as connection:
        past = Past.wanted_by(connection, job.asset, clock.now())
    stored, notes = job.arguments.get("stored"), []
    if stored is None:
        stored = _fetch_latest(job)
        if _lacks_past(job, past):
            job.move("backfill", stored=stored)
    for fetch in (_fetch_past_runs, _fetch_archive):
        try:
            stored += fetch(job, past)
        except open_meteo.NotInPlan as refusal:
            notes.append(str(refusal))
    return {"stored": stored, "notes": notes, "credit": open_meteo.CREDIT}


def _lacks_past(job: Job, past: Past) -> bool:
    if _past_run_ends(job, past.runs_from) or _issues(job, _runs.fetched_for != _runs_for(job))[0] is not None:
        return True
    return any(_archive_needs(job, past))


@contextmanager
def _writing(job: Job) -> Iterator[sa.Connection]:
    with job.deployment.database.write() as connection:
        lock_assets(connection, [job.asset])
        yield connection


def _place(asset: Asset) -> str:
    """To about a kilometre, well within a weather model's cell."""
    return f"{asset.site.latitude:.2f} {asset.site.longitude:.2f}"


def _runs_for(job: Job) -> str:
    return f"{_place(job.asset)} {job.deployment.settings.open_meteo_model}"


def _store(connection: sa.Connection, job: Job, rows: open_meteo.Rows) -> int:
    source = f"open-meteo-{job.deployment.settings.open_meteo_model}"
    batch = (rows.issued, rows.times, rows.values)
    return store_runs(connection, job.asset, *batch, now=clock.now(), source=source, fetched_for=_runs_for(job))


def _issues(job: Job, which: sa.ColumnElement[bool]) -> tuple[int | None, int | None]:
    """The oldest and the newest."""
    query = sa.select(sa.func.min(_runs.issued_at), sa.func.max(_runs.issued_at))
    with job.deployment.database.read() as connection:
        oldest, newest = connection.execute(query.where(_runs.asset_key == job.asset.key, which)).one()
    return oldest, newest


def _fetch_latest(job: Job) -> int:
    """Not again for each retry of a job that failed on the past."""
    newest = _issues(job, _runs.fetched_for == _runs_for(job))[1]
    if job.arguments.get("failures") and newest and newest > clock.now() - HOUR:
        return 0
    rows = open_meteo.latest_run(job.deployment.settings, job.asset.site, arrival=clock.now)
    with _writing(job) as connection:
        return _store(connection, job, rows)


def _fetch_past_runs(job: Job, past: Past) -> int:
    """Runs of another place or model go in one transaction with what replaces them, so no fit sees half of each."""
    parts, outdated = _past_runs(job, past.runs_from), _runs.fetched_for != _runs_for(job)
    if _issues(job, outdated)[0] is not None:
        replacement = list(parts)
        with _writing(job) as connection:
            delete_runs(connection, job.asset, outdated)
            return sum(_store(connection, job, rows) for rows in replacement)
    stored = 0
    for rows in parts:
        with _writing(job) as connection:
            stored += _store(connection, job, rows)
    return stored


def _past_run_ends(job: Job, first: int | None) -> range:
    """Backwards from the first day whose gate saw a run, so that an interrupted backfill goes on where it stopped."""
    site, now = job.asset.site, clock.now()
    oldest = _issues(job, _runs.fetched_for == _runs_for(job))[0] or now
    day = site.market.days.number(oldest) + 1
    stop = min(day + (site.market.gate_of(day) < oldest), site.market.days.number(now) + 1)
    return range(stop, first, -RUN_DAYS_PER_REQUEST) if first is not None else range(0)


def _past_runs(job: Job, first: int | None) -> Iterator[open_meteo.Rows]:
    site, ends = job.asset.site, _past_run_ends(job, first)
    for done, end in enumerate(ends, 1):
        rows = open_meteo.past_runs(job.deployment.settings, site, max(end - RUN_DAYS_PER_REQUEST, ends.stop), end)
        if not any(np.isfinite(column).any() for column in rows.values.values()):
            return
        yield rows
        job.report(done / len(ends))


def _archive_for(asset: Asset) -> str:
    return f"{_place(asset)} {'hourly' if asset.site.step < DAY else asset.site.timezone}"


def _archive_needs(job: Job, past: Past) -> tuple[bool, dict[tuple[int, int], list[str]]]:
    """Whether what is stored must be replaced, and what is lacking."""
    if past.archive_from is None:
        return False, {}
    with job.deployment.database.read() as connection:
        replacing = bool(archive.outdated_series(connection, job.asset, _archive_for(job.asset)))
        return replacing, _lacking(connection, job.asset, past.archive_from, past.measured, afresh=replacing)


def _fetch_archive(job: Job, past: Past) -> int:
    """As with runs, a replacement is stored all at once."""
    asset, fetched_for = job.asset, _archive_for(job.asset)
    replacing, lacking = _archive_needs(job, past)
    parts = (part for (start, end), names in lacking.items() for part in _measured(job, names, start, end))
    stored = 0
    for together in [list(parts) or [{}]] if replacing else ([part] for part in parts):
        with _writing(job) as connection:
            stored += sum(
                archive.store_archive(connection, asset, part, fetched_for, now=clock.now()) for part in together
            )
    return stored


def _lacking(
    connection: sa.Connection, asset: Asset, start: int, names: list[str], *, afresh: bool
) -> dict[tuple[int, int], list[str]]:
    """The variables by the stretch that they lack, each from what is stored outwards. A gauge's time is left to it."""
    published = asset.site.market.bounds(asset.site.market.days.number(clock.now()) - archive.DAYS_LATE)[0]
    row = HOUR if asset.site.step < DAY else DAY
    lacking: dict[tuple[int, int], list[str]] = {}
    for name in names:
        gauge = archive.extent_of(connection, asset, name)
        end = min(gauge[0], published) if gauge else published
        held = None if afresh else archive.extent_of(connection, asset, name + archive.SUFFIX)
        first, stop = (held[0], held[1] + row) if held else (end, end)
        # Under a day is only what clock changes and whole days leave over.
        if end - stop >= DAY - 2 * HOUR:
            lacking.setdefault((stop, end), []).append(name)
        if first - start > DAY + HOUR:
            lacking.setdefault((first, start), []).append(name)
    return lacking


def _measured(job: Job, names: list[str], near: int, far: int) -> Iterator[dict[str, Series]]:
    """From one end of a stretch to the other, forwards or backwards, so that an interruption leaves no hole."""
    edges = [*range(near, far, ARCHIVE_SECONDS_PER_REQUEST * (1 if far > near else -1)), far]
    for start, end in map(sorted, pairwise(edges)):
        # With a margin, since the asset's days are not those of GMT.
        times, hourly = open_meteo.measured(job.deployment.settings, job.asset.site, names, start - 2 * HOUR, end + DAY)
        combined = archive.on_step(job.asset.site, times, hourly)
        yield {name: values.between(start - HOUR, end) for name, values in combined.items()}
