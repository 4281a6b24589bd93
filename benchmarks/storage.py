"""What readings take on disk, and what dense or many readings cost.

Usage: python benchmarks/storage.py [--sqlite] [--times 10] [DATASET...]

With datasets it measures their size. Without, it measures synthetic assets, `--times` as large as usual.
"""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from common import datasets, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from driving import Api, Caller, Installation, cpu_seconds, installed, stored_readings, wait_until_packed
from meltemi.assets.store import assets_named, lock_assets
from meltemi.database import Database
from meltemi.measurements.readings.store import store_readings
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, wait_for

SITE, DAYS, DELETED = SITES["load"], 15, 500_000


def fill(installation: Installation, asset: str, readings: dict[str, Series]) -> None:
    """As an import does, without the parsing."""
    database = Database(installation.engine().url)
    for name, series in readings.items():
        for first in range(0, len(series), 100_000):
            with database.write() as connection:
                lock_assets(connection, found := assets_named(connection, [name_of(asset)]))
                store_readings(connection, [(found[0], {name: series[first : first + 100_000]})], now=installation.now)
    database.close()


def real_sizes(installation: Installation, api: Api, paths: list[Path]) -> None:
    for path in paths:
        history = folder(path).history
        fill(installation, api.new_asset(history.site), dict(history.readings))
    wait_until_packed(installation)
    size, count = stored_readings(installation)
    show(f"Bytes a reading, of {count:,.0f} in {len(paths)} datasets", size / count)


def deletion(installation: Installation, api: Api, count: int) -> None:
    """Of readings that are still rows, which is the worst case."""
    doomed, other, call = api.new_asset(SITE), api.new_asset(SITE), Caller(api)
    times = installation.now - count + np.arange(count)
    fill(installation, doomed, {"load": Series(times, np.random.default_rng(0).normal(400, 20, count).round(2))})

    def push() -> float:
        started = time.perf_counter()
        call("POST", f"{other}/readings", json.dumps({"time": SITE.clock.text(installation.now), "load": started}))
        return time.perf_counter() - started

    def delete() -> None:
        ok(api.delete(doomed, params={"purge": True}))
        installation.start("worker")
        wait_for(lambda: not installation.query("SELECT 1 FROM dropped_series"), 600)

    # The first push of a process loads the reader.
    push()
    with ThreadPoolExecutor(1) as pool:
        deleting, longest = pool.submit(delete), 0.0
        while not deleting.done():
            longest = max(longest, push())
            time.sleep(0.02)
    deleting.result()
    show(f"The longest push while an asset with {count:,} readings is deleted, s", longest)


def dense_costs(installation: Installation, api: Api, servers: list[int], days: int) -> None:
    history, costs = synthetic(SITE, installation.now, days), []
    load, call = history.readings["load"], Caller(api)
    request = json.dumps({"start": SITE.clock.text(history.now), "end": SITE.clock.text(history.now + DAY)})

    def cpu_ms(work: Callable[[], object], repeats: int) -> float:
        work()
        before = cpu_seconds(servers)
        for _ in range(repeats):
            work()
        return 1000 * (cpu_seconds(servers) - before) / repeats

    for spacing in (600, 1):
        asset, times = api.new_asset(SITE), np.arange(load.times[0], installation.now, spacing)
        values = np.interp(times, load.times, load.values) + np.random.default_rng(0).normal(0, 2, len(times))
        api.push(asset, replace(history, readings={}))
        fill(installation, asset, {"load": Series(times, values.round(2))})
        imported, last_day = time.monotonic(), (times[-1] - 2 * HOUR) // DAY * DAY
        wait_until_packed(installation)
        if spacing == 1:
            wait_for(
                lambda day=last_day: installation.query(f"SELECT 1 FROM condensed_days WHERE start_time >= {day}"), 600
            )
            show(
                f"From an import of {len(times):,} readings until the worker has caught up, s",
                time.monotonic() - imported,
            )
        pages = {"forecast": f"/console{asset}", "data": f"/console{asset}/data"}
        costs.append(
            {"A fit": cpu_ms(partial(api.train, asset), 1)}
            | {"A forecast": cpu_ms(partial(call, "POST", f"{asset}/forecasts", request), 20)}
            | {f"Console: {name}": cpu_ms(partial(call, "GET", path), 10) for name, path in pages.items()}
        )
    heading(f"CPU milliseconds, {days} days", "10-minute data", "1-second data", "Ratio")
    for name in costs[0]:
        coarse, dense = (each[name] for each in costs)
        show(name, f"{coarse:,.0f}", f"{dense:,.0f}", dense / coarse)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("datasets", nargs="*")
    arguments = parser.parse_args()
    with installed(on_postgres=not arguments.sqlite) as (installation, postgres):
        api = installation.serve("serve", "--no-worker")
        heading("Case", "Measured")
        if arguments.datasets:
            installation.start("worker")
            real_sizes(installation, api, datasets(arguments.datasets))
        else:
            deletion(installation, api, DELETED * arguments.times)
            servers = [process.pid for process in (*installation.processes, *([postgres] if postgres else []))]
            dense_costs(installation, api, servers, DAYS * arguments.times)
