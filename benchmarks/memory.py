"""CPU time and peak memory of the work that grows with weather runs and stored forecasts.

Usage: python benchmarks/memory.py [--sqlite] [--times N] [CASE ...]

The cases are stations, hourly, leads and reads. `--times 10` stores ten times the days. Memory is the resident peak
of the process that does the work, so it needs Linux.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np
import psutil

from driving import Api, Installation, cpu_seconds, installed
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import Asset
from meltemi.demo.seeding import add_asset
from meltemi.deployment import Deployment, open_deployment
from meltemi.forecasts import records
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.serving import routine_period
from meltemi.measurements.histories import load_history
from meltemi.measurements.weather.store import store_runs
from meltemi.training.fitting import store_version
from meltemi.training.registry import DEFAULT, ModelSpec
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train
from support.processes import kill, ok, wait_for

NOW = 1_792_818_000
RUN_HOURS = 14 * 24
# Each variable's mean and spread.
USUAL = {"temperature": (15, 6), "wind_speed_100m": (9, 2), "humidity": (60, 9), "cloud_cover": (50, 12)}
USUAL |= {"pressure": (1010, 6)} | {f"wind_speed_{height}m": (8, 2) for height in range(10, 90, 10)}
USUAL |= {f"temperature_{height}m": (14, 6) for height in range(20, 90, 10)}


def megabytes(pid: int, field: str = "VmHWM") -> int:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 // 10**6


def trained(deployment: Deployment, asset: Asset) -> None:
    with deployment.database.read() as connection:
        fitted = train(make_method("auto", asset.site), load_history(connection, asset, NOW))
    store_version(deployment, asset, DEFAULT, {DEFAULT: ModelSpec(method="auto")}, fitted, as_of=NOW, job_id="")


@dataclass
class Bench:
    installation: Installation
    deployment: Deployment
    days: int

    def plant(self, name: str, kind: str, *, with_runs: bool = False, days: int = 0, **settings: object) -> Asset:
        quiet = {"retrain_every": None, "forecast_every": None}
        site = AssetSettings(**SITES[kind].model_dump() | quiet | settings)
        history = synthetic(site, NOW, days or self.days)
        history = history if with_runs else replace(history, runs=Runs())
        return add_asset(self.deployment, name, site, history, created_at=NOW - self.days * DAY)

    def add_runs(self, asset: Asset, variables: int, *, every: int, late: int = 0) -> None:
        random, hours = np.random.default_rng(asset.key), np.arange(NOW - self.days * DAY, NOW, every) // HOUR * HOUR
        for some in np.array_split(hours, len(hours) // 200 + 1):
            times = (some[:, None] + HOUR * np.arange(RUN_HOURS)).ravel()
            waves = np.sin(times / 50_000) + random.uniform(-1, 1, (variables, len(times)))
            columns = {
                name: (mean + spread * wave).round(1)
                for (name, (mean, spread)), wave in zip(USUAL.items(), waves, strict=False)
            }
            with self.deployment.database.write() as connection:
                store_runs(connection, asset, np.repeat(some + late, RUN_HOURS), times, columns, now=NOW)

    def show_fit(self, work: str, name: str) -> None:
        """The peak is that of the worker, which loads the history, or of the child that fits, whichever is higher."""
        with self.api() as api:
            worker, peak = self.installation.start("worker"), 0
            wait_for(lambda: len(psutil.Process(worker.pid).children()) >= 2)
            time.sleep(8)
            rest, started = megabytes(worker.pid, "VmRSS"), cpu_seconds([worker.pid])
            path = f"/jobs/{ok(api.post(f'/assets/{name}/train', json={}))['id']}"
            while not (job := ok(api.get(path)))["finished_at"]:
                for process in (psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)):
                    with suppress(OSError, KeyError):
                        peak = max(peak, megabytes(process.pid))
                time.sleep(0.05)
            assert job["status"] == "succeeded", job
            show(work, f"{cpu_seconds([worker.pid]) - started:.1f} s", peak, rest)
            kill(worker)

    @contextmanager
    def api(self) -> Iterator[Api]:
        api = self.installation.serve("serve", "--no-worker")
        yield api
        api.process.terminate()

    def show_request(self, work: str, api: Api, request: Callable[[], object], repeats: int = 1) -> None:
        pid = api.process.pid
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        rest, started = megabytes(pid, "VmRSS"), cpu_seconds([pid])
        for _ in range(repeats):
            request()
        seconds = (cpu_seconds([pid]) - started) / repeats
        show(work, f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms", megabytes(pid), rest)


def stations(bench: Bench) -> None:
    names = [f"s{n}" for n in range(30)]
    for n, name in enumerate(names):
        site = AssetSettings(kind="station", timezone="Europe/Athens", resolution="PT1H", unit="m")
        station = add_asset(bench.deployment, name, site, History(site, NOW, {}), created_at=NOW)
        bench.add_runs(station, 5, every=DAY, late=61 * n)
    for kind in ("load", "wind"):
        for count in (20, 30):
            bench.plant(f"{kind}{count}", kind, stations=names[:count])
            bench.show_fit(f"A {kind} fit with {count} stations of 5 variables, daily runs", f"{kind}{count}")


def hourly(bench: Bench) -> None:
    for kind in ("load", "wind"):
        name = f"hourly-{kind}"
        bench.add_runs(bench.plant(name, kind), 20, every=HOUR)
        bench.show_fit(f"A {kind} fit on hourly 14-day runs of 20 variables", name)
        with bench.api() as api:
            forecast_and_quality(bench, api, name)


def forecast_and_quality(bench: Bench, api: Api, name: str) -> None:
    day = ok(api.day_ahead(name))
    period = json.dumps({"start": day["start"], "end": day["end"]})
    as_json = {"Content-Type": "application/json"}
    bench.show_request(
        "Its forecast", api, lambda: ok(api.post(f"/assets/{name}/forecasts", content=period, headers=as_json)), 20
    )
    bench.show_request("Its `/quality`", api, lambda: ok(api.get(f"/assets/{name}/quality")))


def stored_bytes(bench: Bench) -> int:
    if bench.deployment.database.url.get_backend_name() == "postgresql":
        return bench.installation.query("SELECT pg_total_relation_size('forecasts')")[0][0]
    of_table = "SELECT name FROM sqlite_master WHERE tbl_name = 'forecasts'"
    return bench.installation.query(f"SELECT sum(pgsize) FROM dbstat WHERE name IN ({of_table})")[0][0]


def leads(bench: Bench) -> None:
    """One day's real hourly forecasts are stored again for each day before it."""
    for kind in ("load", "wind"):
        name, before = f"scored-{kind}", stored_bytes(bench)
        asset = bench.plant(name, kind, with_runs=True, days=bench.days + 60, resolution="PT15M")
        trained(bench.deployment, asset)
        moments = range(NOW + 60, NOW + DAY, HOUR)
        day = [Issuer.at(bench.deployment, asset, each).forecast(routine_period(asset, each)) for each in moments]
        for back in range(bench.days + 2, 2, -1):
            with bench.deployment.database.write() as connection:
                for record in day:
                    period = record.forecast.period
                    earlier = replace(
                        record.forecast, period=period.between(period.first - 96 * back, period.stop - 96 * back)
                    )
                    moved = replace(record, issued_at=record.issued_at - back * DAY, forecast=earlier)
                    records.store(connection, asset, moved, "routine")
        size = (stored_bytes(bench) - before) / (len(day) * bench.days)
        query = {"asset": name, "by": "lead", "start": asset.site.clock.text(NOW - bench.days * DAY)}
        with bench.api() as api:
            ok(api.get("/metrics", params={"asset": name}))
            work = f"`/metrics?by=lead` of hourly {kind} forecasts, of {size / 1000:.1f} kB each"
            bench.show_request(work, api, lambda api=api, query=query: ok(api.get("/metrics", params=query)), 3)


def reads(bench: Bench) -> None:
    """The largest answers, from readings every minute, and ten of them at once."""
    site = AssetSettings(**SITES["load"].model_dump() | {"retrain_every": None, "forecast_every": None})
    times = np.arange(NOW - 3 * bench.days * DAY, NOW, 60)
    load = 100 + 20 * np.sin(times / DAY * 2 * np.pi) + np.random.default_rng(0).normal(0, 1, len(times))
    readings = {"load": Series(times, load.round(3))}
    asset = add_asset(bench.deployment, "big", site, History(site, NOW, readings), created_at=NOW)
    bench.add_runs(asset, 5, every=DAY)
    whole, years = f"start={site.clock.text(int(times[0]))[:10]}&end=2026-12-01", "start=2025-09-01&end=2026-10-01"
    routes = ("readings", "readings?resolution=PT5M", "quality", "statistics", "correlations?max_lag=400")
    paths = [f"/assets/big/{route}" for route in (*routes, "weather-runs?limit=10000", f"weather-forecasts?{whole}")]
    paths += [f"/metrics?asset=big&by=day&{whole}", "/forecast?asset=big&start=2026-10-25&end=2026-12-05"]
    paths += [f"/console/assets/big/{page}" for page in (f"readings.csv?{whole}", f"data?{years}", f"accuracy?{whole}")]
    with bench.api() as api:
        reader, statuses = api.with_key(name="reader", role="read"), set[int]()

        def get(path: str) -> None:
            statuses.add(reader.get(path).status_code)

        def ten_at_once() -> None:
            with ThreadPoolExecutor(10) as pool:
                list(pool.map(get, ["/assets/big/readings"] * 10))

        def each_in_turn() -> None:
            for path in paths:
                get(path)

        bench.show_request(
            f"{len(paths)} routes and pages at their largest, on {len(times):,} readings", api, each_in_turn
        )
        bench.show_request("Ten times `/readings` of them at once", api, ten_at_once)
        assert statuses <= {200, 422, 429}, statuses


CASES = {"reads": reads, "stations": stations, "hourly": hourly, "leads": leads}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    heading(f"With {arguments.times * 365:,} days", "CPU", "Peak MB", "MB at rest")
    for case in arguments.cases:
        with installed(on_postgres=not arguments.sqlite) as (installation, _):
            installation.set_clock(NOW + 60)
            os.environ.update(installation.environment)
            CASES[case](Bench(installation, open_deployment(), arguments.times * 365))


if __name__ == "__main__":
    main()
