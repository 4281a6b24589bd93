"""A fleet of quarter-hourly loads: how long a round of forecasts takes, and what grows with history and assets.

Usage: python benchmarks/fleet.py [--sqlite] [--assets N]

Every model was fitted on 450 days. To keep the set-up short, one asset in a hundred stores all of those days, and the
rest store the last 45, which is more than a forecast reads. A worker keeps about 15 models, so each is loaded anew.
"""

import argparse
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from subprocess import Popen

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np
import psutil

from driving import Api, Caller, Installation, installed, median_ms
from meltemi.assets.schemas import AssetSettings
from meltemi.demo.seeding import add_asset
from meltemi.deployment import Deployment, open_deployment
from meltemi.forecasts.serving import issue_routine
from meltemi.training.fitting import store_version
from meltemi.training.registry import DEFAULT, ModelSpec
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train
from support.processes import ok, wait_for

SITE = AssetSettings(**SITES["load"].model_dump() | {"country": "GR", "retrain_every": None})
LONG, SHORT, SEEDS = 450, 45, 5
IDLE_PERCENT = 20


def seeder(deployment: Deployment, now: int) -> Callable[[range], None]:
    histories = [synthetic(SITE, now, LONG, seed) for seed in range(SEEDS)]
    models = [train(make_method("auto", SITE), history.at(now - 6 * DAY)) for history in histories]

    def seed(numbers: range) -> None:
        for n in numbers:
            history = histories[n % SEEDS].since(now - (SHORT if n % 100 else LONG) * DAY)
            asset = add_asset(deployment, f"a{n}", SITE, history, created_at=now)
            store_version(
                deployment,
                asset,
                DEFAULT,
                {DEFAULT: ModelSpec(method="auto")},
                models[n % SEEDS],
                as_of=now - 6 * DAY,
                job_id="",
            )
            for back in range(5, 0, -1) if n in (0, SEEDS) else ():
                issue_routine(deployment, asset, now=SITE.market.gate_of(now // DAY - back) - HOUR)

    return seed


def costs(api: Api, name: str, now: int) -> list[float]:
    call, day = Caller(api), ok(api.day_ahead(name))
    period, row = json.dumps({"start": day["start"], "end": day["end"]}), {"time": SITE.clock.text(now - 900)}
    return [
        median_ms(lambda _: call("POST", f"/assets/{name}/forecasts", period), 100),
        median_ms(lambda n: call("POST", f"/assets/{name}/readings", json.dumps(row | {"humidity": n / 9})), 200),
        median_ms(lambda _: call("GET", f"/metrics?asset={name}"), 30),
    ]


def one_round(installation: Installation, assets: int, begin: Callable[[], object], *, alone: bool = True) -> str:
    """The time from `begin` until every asset has a new forecast."""
    ((last,),) = installation.query("SELECT max(key) FROM forecasts")
    issued = f"SELECT count(DISTINCT asset_key), count(*) FROM forecasts WHERE key > {last}"
    begin()
    started = time.perf_counter()
    with installation.engine().connect() as connection:
        while (counts := connection.exec_driver_sql(issued).one())[0] < assets:
            time.sleep(0.25)
    assert counts[1] == assets or not alone, "an asset got two forecasts"
    return f"{time.perf_counter() - started:.0f} s"


def add_worker(installation: Installation) -> Popen:
    """It returns once the worker has started, and has nothing left to do."""
    process = installation.start("worker")
    wait_for(lambda: psutil.cpu_percent(interval=3) < IDLE_PERCENT, seconds=600)
    return process


@contextmanager
def busy(api: Api, assets: int, now: int) -> Iterator[list[float]]:
    """100 readings and 50 forecasts read a second, and always a training under way. It gives the reads' times."""
    stop, reads = threading.Event(), []

    def push(call: Caller, n: int) -> None:
        row = {"time": SITE.clock.text(now + n // assets * 10), "wind_direction": 90}
        call("POST", f"/assets/a{n % assets}/readings", json.dumps(row))

    def read(call: Caller, n: int) -> None:
        reads.append(median_ms(lambda _: call("GET", f"/forecast/day-ahead?asset=a{n % assets}"), 1))

    def retrain(call: Caller, _: int) -> None:
        call("POST", "/assets/a0/train", "{}")

    def repeat(work: Callable[[Caller, int], None], rate: float) -> None:
        call, started = Caller(api, ok(api.post("/keys", json={"role": "admin"}))["key"]), time.perf_counter()
        for n in count():
            if stop.wait(started + n / rate - time.perf_counter()):
                return
            work(call, n)

    threads = [threading.Thread(target=repeat, args=each) for each in ((push, 100), (read, 50), (retrain, 0.5))]
    for thread in threads:
        thread.start()
    yield reads
    stop.set()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--assets", type=int, default=1000)
    arguments = parser.parse_args()
    with installed(on_postgres=not arguments.sqlite) as (installation, _):
        os.environ |= installation.environment
        size, now = arguments.assets, installation.now
        seed, api = seeder(open_deployment(), now), installation.serve("serve", "--no-worker")
        heading("Milliseconds", "Issue one forecast", "A push", "`/metrics` of one asset")
        for numbers, probes in (
            (range(size // 10), {SEEDS: SHORT}),
            (range(size // 10, size), {SEEDS: SHORT, 0: LONG}),
        ):
            seed(numbers)
            for n, days in probes.items():
                show(f"{numbers.stop:,} assets, {days} days", *costs(api, f"a{n}", now))

        heading(f"{size:,} assets", "SQLite" if arguments.sqlite else "Postgres")
        workers, new_weather = [], partial(installation.query, "UPDATE assets SET input_revision = input_revision + 1")
        for label in ("one worker", "two workers"):
            workers.append(add_worker(installation))
            show(f"A round of forecasts, {label}", one_round(installation, size, new_weather))
        for worker in workers:
            worker.terminate()
            worker.wait()
        installation.query("UPDATE forecasts SET issued_at = issued_at - 3600")
        with busy(api, size, now) as reads:
            took = one_round(installation, size, partial(installation.start, "worker"), alone=False)
        show("The hourly round from one worker's start, with readings, reads and training", took)
        show(
            "Reading a forecast meanwhile: median, p99", "{:.1f} ms, {:.1f} ms".format(*np.percentile(reads, [50, 99]))
        )
        call = Caller(api)
        for name, path, accept in (
            ("A Prometheus scrape", "/metrics", "text/plain"),
            ("`/alerts`", "/alerts", "*/*"),
            ("The fleet page", "/", "*/*"),
            ("`/metrics` as JSON", "/metrics", "*/*"),
        ):
            show(name, f"{median_ms(lambda _, path=path, accept=accept: call('GET', path, accept=accept), 3):.0f} ms")
        show("Memory of the API process", f"{psutil.Process(api.process.pid).memory_info().rss >> 20} MB")
        for table in ("forecasts", "fitted", "weather_runs") if not arguments.sqlite else ():
            ((size, rows),) = installation.query(f"SELECT pg_total_relation_size('{table}'), count(*) FROM {table}")
            show(f"Stored for each row of `{table}`", f"{size / rows / 1000:,.1f} kB")
