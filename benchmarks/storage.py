"""What readings take on disk, and what dense or many readings cost.

Usage: python benchmarks/storage.py [--sqlite] [--times 10] [DATASET...]

With datasets it measures their size, as imported and as live feeds would send them.
Without, it measures synthetic assets, `--times` as large as usual.
"""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from common import datasets, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from driving import (
    Api,
    Caller,
    Installation,
    cpu_ms,
    cpu_seconds,
    installed,
    servers_of,
    stored_readings,
    wait_until_packed,
)
from meltemi.assets.store import assets_named, lock_assets
from meltemi.database import Database
from meltemi.measurements.readings.packing import Packer
from meltemi.measurements.readings.store import MIN_PACKED_ON_ARRIVAL, store_readings
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES, synthetic
from support.processes import kill, name_of, ok, wait_for

SITE, DAYS, DELETED = SITES["load"], 15, 500_000
FEEDS, FED, PACKED_EVERY = 20, 5000, 100


def fill(installation: Installation, asset: str, readings: dict[str, Series], at_once: int = 100_000) -> None:
    """As an import does, without the parsing."""
    database = Database(installation.engine().url)
    for name, series in readings.items():
        for first in range(0, len(series), at_once):
            with database.write() as connection:
                lock_assets(connection, found := assets_named(connection, [name_of(asset)]))
                store_readings(connection, [(found[0], {name: series[first : first + at_once]})], now=installation.now)
    database.close()


def real_sizes(installation: Installation, api: Api, paths: list[Path]) -> None:
    worker = installation.start("worker")
    for path in paths:
        history = folder(path).history
        fill(installation, api.new_asset(history.site), dict(history.readings))
    wait_until_packed(installation)
    kill(worker)
    size, count = imported = stored_readings(installation)
    show(f"Bytes a reading, of {count:,.0f} in {len(paths)} datasets", size / count)
    grow_in_turn(installation, api, [folder(path).history for path in paths])
    size, count = stored_readings(installation) - imported
    show(f"The same of {count:,.0f} that come one at a time, for {FEEDS} series in turn", size / count)


def grow_in_turn(installation: Installation, api: Api, histories: list[History]) -> None:
    """Each reading has a time of arrival of its own, a few seconds off the feed's pace."""
    long = [each for each in histories if len(each.readings[each.site.target]) >= FED]
    feeds = {name_of(api.new_asset(each.site)): each for each in islice(cycle(long), 0, 3 * FEEDS, 3)}
    database, random = Database(installation.engine().url), np.random.default_rng(0)
    packer = Packer(database)
    with database.read() as connection:
        assets = assets_named(connection, feeds)
    for n in range(FED):
        now = installation.now + 900 * n + int(random.integers(10))
        batches = [(each, {each.site.target: feeds[each.id].readings[each.site.target][n : n + 1]}) for each in assets]
        with database.write() as connection:
            store_readings(connection, batches, now=now)
        if n % PACKED_EVERY == PACKED_EVERY // 2:
            packer.tick(now)
    database.close()


def deletion(installation: Installation, api: Api, count: int) -> None:
    """Of readings that are still rows, which is the worst case."""
    doomed, other, call = api.new_asset(SITE), api.new_asset(SITE), Caller(api)
    times = installation.now - count + np.arange(count)
    load = Series(times, np.random.default_rng(0).normal(400, 20, count).round(2))
    fill(installation, doomed, {"load": load}, at_once=MIN_PACKED_ON_ARRIVAL - 1)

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


def dense_costs(installation: Installation, api: Api, servers: list[int], kind: str, days: int) -> None:
    """A wind farm sends its wind speed as often as its power."""
    site, costs, call = SITES[kind], [], Caller(api)
    history = synthetic(site, installation.now, days)
    sent = {name: series for name, series in history.readings.items() if name in (site.target, "wind_speed")}
    request = json.dumps({"start": site.clock.text(history.now), "end": site.clock.text(history.now + DAY)})

    def warm_cost(work: Callable[[], object], repeats: int) -> float:
        work()
        return cpu_ms(servers, lambda _: work(), repeats)

    for spacing in (600, 1):
        asset, times = api.new_asset(site), np.arange(sent[site.target].times[0], installation.now, spacing)
        noise = np.random.default_rng(0).normal(1, 0.005, len(times))
        api.push(asset, replace(history, readings={}))
        before = cpu_seconds(servers)
        values = {name: np.interp(times, each.times, each.values) * noise for name, each in sent.items()}
        fill(installation, asset, {name: Series(times, each.round(2)) for name, each in values.items()})
        imported = time.monotonic()
        wait_until_packed(installation)
        if spacing == 1:
            wait_until_condensed(installation, asset, len(sent), int(times[-1]))
            heading(f"An import of {len(times) * len(sent):,} {kind} readings", "Seconds")
            show("Until the worker has caught up", time.monotonic() - imported)
            show("Its CPU time, and that of any Postgres for import and packing", cpu_seconds(servers) - before)
        pages = {"forecast": f"/console{asset}", "data": f"/console{asset}/data"}
        costs.append(
            {"A fit": warm_cost(partial(api.train, asset), 1)}
            | {"A forecast": warm_cost(partial(call, "POST", f"{asset}/forecasts", request), 20)}
            | {f"Console: {name}": warm_cost(partial(call, "GET", path), 10) for name, path in pages.items()}
        )
    heading(f"CPU milliseconds, {days} days of {kind}", "10-minute data", "1-second data", "Ratio")
    for name in costs[0]:
        coarse, dense = (each[name] for each in costs)
        show(name, f"{coarse:,.0f}", f"{dense:,.0f}", dense / coarse)


def wait_until_condensed(installation: Installation, asset: str, variables: int, last: int) -> None:
    ours = f"SELECT series.key FROM series JOIN assets ON assets.key = asset_key WHERE id = '{name_of(asset)}'"
    done = (
        f"SELECT DISTINCT series_key FROM condensed_days WHERE series_key IN ({ours}) AND end_time > {last - 2 * HOUR}"
    )
    wait_for(lambda: time.sleep(0.5) or len(installation.query(done)) == variables, 600)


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
            real_sizes(installation, api, datasets(arguments.datasets))
        else:
            deletion(installation, api, DELETED * arguments.times)
            for kind in ("load", "wind"):
                dense_costs(installation, api, servers_of(installation, postgres), kind, DAYS * arguments.times)
