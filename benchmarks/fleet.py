"""A fleet of quarter-hourly assets: what a round of forecasts takes, and what grows with history and assets.

Usage: python benchmarks/fleet.py [--sqlite] [--kind wind] [--assets N] [--one-round]

Every model was fitted on 450 days. To keep the set-up short, one asset in a hundred stores all of those days, and the
rest store the last 45, which is more than a forecast reads. A worker keeps few models, so each is loaded anew.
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

from driving import Api, Caller, Installation, cpu_ms, cpu_seconds, installed, median_ms, servers_of, wait_until_packed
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
from support.postgres import Postgres
from support.processes import kill, ok, wait_for

CLOCK = SITES["load"].clock
LONG, SHORT, SEEDS = 450, 45, 3
IDLE_SHARE = 0.08


def seeder(deployment: Deployment, kind: str, now: int) -> Callable[[range], None]:
    site = AssetSettings(**SITES[kind].model_dump() | {"country": "GR", "resolution": "PT15M", "retrain_every": None})
    histories = [synthetic(site, now, LONG, seed) for seed in range(SEEDS)]
    models = [train(make_method("auto", site), history.at(now - 6 * DAY)) for history in histories]

    def seed(numbers: range) -> None:
        for n in numbers:
            history = histories[n % SEEDS].since(now - (SHORT if n % 100 else LONG) * DAY)
            asset = add_asset(deployment, f"a{n}", site, history, created_at=now)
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
                issue_routine(deployment, asset, now=site.market.gate_of(now // DAY - back) - HOUR)

    return seed


def costs(api: Api, servers: list[int], name: str, now: int) -> list[float]:
    call, day = Caller(api), ok(api.day_ahead(name))
    period, row = json.dumps({"start": day["start"], "end": day["end"]}), {"time": CLOCK.text(now - 900)}
    return [
        cpu_ms(servers, lambda _: call("POST", f"/assets/{name}/forecasts", period), 100),
        cpu_ms(servers, lambda n: call("POST", f"/assets/{name}/readings", json.dumps(row | {"humidity": n / 9})), 200),
        cpu_ms(servers, lambda _: call("GET", f"/metrics?asset={name}"), 30),
    ]


def one_round(
    installation: Installation,
    postgres: Postgres | None,
    assets: int,
    begin: Callable[[], object],
    *,
    alone: bool = True,
) -> list[str]:
    """From `begin` until every asset has a new forecast: the time, and the CPU time of Meltemi and of Postgres."""

    def clocks() -> np.ndarray:
        database = cpu_seconds([postgres.pid]) if postgres else 0
        return np.array([time.perf_counter(), cpu_seconds(servers_of(installation, None)), database])

    ((last,),) = installation.query("SELECT max(key) FROM forecasts")
    issued = f"SELECT count(DISTINCT asset_key), count(*) FROM forecasts WHERE key > {last}"
    started = clocks()
    begin()
    with installation.engine().connect() as connection:
        while (counts := connection.exec_driver_sql(issued).one())[0] < assets:
            time.sleep(0.25)
    assert counts[1] == assets or not alone, "an asset got two forecasts"
    return [f"{seconds:.1f}" for seconds in clocks() - started]


def add_worker(installation: Installation) -> Popen:
    """It returns once the worker has started, and has nothing left to do."""
    process = installation.start("worker")
    wait_until_packed(installation)
    wait_for(lambda: cpu_ms([process.pid], lambda _: time.sleep(4), 1) < 4000 * IDLE_SHARE, seconds=1200)
    return process


@contextmanager
def busy(api: Api, assets: int, now: int) -> Iterator[list[float]]:
    """100 readings and 50 forecasts read a second, and always a training under way. It gives the reads' times."""
    stop, reads = threading.Event(), []

    def push(call: Caller, n: int) -> None:
        row = {"time": CLOCK.text(now + n // assets * 10), "wind_direction": 90}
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


def under_load(installation: Installation, postgres: Postgres | None, api: Api, size: int) -> None:
    installation.query("UPDATE forecasts SET issued_at = issued_at - 3600")
    with busy(api, size, installation.now) as reads:
        took = one_round(installation, postgres, size, partial(installation.start, "worker"), alone=False)
    show("From one worker's start, with readings, reads and training", *took)
    print("\nReading a forecast meanwhile: median {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(reads, [50, 99])))


def whole_fleet(api: Api, servers: list[int]) -> None:
    call = Caller(api)
    heading("Of all assets", "CPU milliseconds")
    for name, path, accept in (
        ("A Prometheus scrape", "/metrics", "text/plain"),
        ("`/alerts`", "/alerts", "*/*"),
        ("The fleet page", "/", "*/*"),
        ("`/metrics` as JSON", "/metrics", "*/*"),
    ):
        call("GET", path, accept=accept)
        cost = cpu_ms(servers, lambda _, path=path, accept=accept: call("GET", path, accept=accept), 3)
        show(name, f"{cost:.0f}")
    print(f"\nMemory of the API process: {psutil.Process(api.process.pid).memory_info().rss >> 20} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--kind", choices=("load", "wind", "solar"), default="load")
    parser.add_argument("--assets", type=int, default=1000)
    parser.add_argument("--one-round", action="store_true", help="leave out the rounds that need two idle cores")
    arguments = parser.parse_args()
    with installed(on_postgres=not arguments.sqlite) as (installation, postgres):
        os.environ.update(installation.environment)
        size, now = arguments.assets, installation.now
        seed, api = seeder(open_deployment(), arguments.kind, now), installation.serve("serve", "--no-worker")
        servers, tenth = servers_of(installation, postgres), size // 10
        heading("CPU milliseconds", "Issue one forecast", "A push", "`/metrics` of one asset")
        for numbers, probes in ((range(tenth), {SEEDS: SHORT}), (range(tenth, size), {SEEDS: SHORT, 0: LONG})):
            seed(numbers)
            for n, days in probes.items():
                show(f"{numbers.stop:,} assets, {days} days", *costs(api, servers, f"a{n}", now))

        heading(f"A round of {size:,} {arguments.kind} forecasts", "Seconds", "Meltemi's CPU", "Postgres's CPU")
        workers, new_weather = [], partial(installation.query, "UPDATE assets SET input_revision = input_revision + 1")
        for label in ("One worker", "Two workers")[: 1 if arguments.one_round else 2]:
            workers.append(add_worker(installation))
            show(label, *one_round(installation, postgres, size, new_weather))
        for worker in workers:
            worker.terminate()
            worker.wait()
        if not arguments.one_round:
            under_load(installation, postgres, api, size)
            kill(installation.processes[-1])
        whole_fleet(api, servers)
        for table in ("forecasts", "fitted", "weather_runs") if postgres else ():
            ((stored, rows),) = installation.query(f"SELECT pg_total_relation_size('{table}'), count(*) FROM {table}")
            print(f"Stored for each row of `{table}`: {stored / rows / 1000:,.1f} kB")


if __name__ == "__main__":
    main()
