"""Rates per CPU second, the database's included, beside FlexMeasures's on the same Postgres.

Usage: python benchmarks/throughput.py [--sqlite] [--peer COMMAND]

COMMAND is given the URL of an empty database, and prints FlexMeasures's figures for the same work as JSON.
"""

import argparse
import json
import shlex
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np
import psutil

from driving import Api, Caller, Installation, cpu_seconds, installed, stored_readings, wait_until_packed
from meltemi_models.synthetic import SITES
from support.processes import kill, name_of, ok

YEAR, FLEET = 52_560, 20
SITE = SITES["wind"].changed(resolution="PT10M", capacity=50)
# Our name for each kind of work, and the peer's.
WORK = {
    "Single readings, 8 clients": "single_reading_requests_8_clients",
    "Single readings, 1 client": "single_reading_requests",
    "A year in one request, values": "year_in_one_request_values",
    "Batches of 1,000, values": "year_in_batches_of_1000_values",
    "A stored day-ahead forecast": "read_day_of_forecasts_requests",
    "The same, checked against the database each time": "read_day_of_forecasts_requests",
    "A day read back": "read_day_of_data_requests",
    "A year read back, values": "read_year_values",
}


def measure(installation: Installation, api: Api, processes: list[int]) -> dict[str, float]:
    key, own = ok(api.post("/keys", json={"role": "write"}))["key"], threading.local()

    def rate(work: Callable[[Caller, int], object], requests: int, each: int = 1, clients: int = 1) -> float:
        def one(number: int) -> None:
            own.call = getattr(own, "call", None) or Caller(api, key)
            work(own.call, number)

        before = cpu_seconds(processes)
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(one, range(requests)))
        return requests * each / (cpu_seconds(processes) - before)

    def pushing(assets: Sequence[str], size: int) -> Callable[[Caller, int], object]:
        bodies = [json.dumps(rows[start : start + size]) for start in range(0, YEAR, size)]
        return lambda call, n: call("POST", f"{assets[n % len(assets)]}/readings", bodies[n // len(assets)])

    def fleet(count: int = FLEET) -> list[str]:
        return [api.new_asset(SITE) for _ in range(count)]

    def stored() -> np.ndarray:
        """Bytes and values, once a worker has packed them. Its CPU time is no request's, so it is stopped again."""
        worker = installation.start("worker")
        wait_until_packed(installation)
        kill(worker)
        return stored_readings(installation)

    times = SITE.clock.texts((installation.now // 600 - YEAR + np.arange(YEAR)) * 600)
    rows = [
        {"time": t, "power": v}
        for t, v in zip(times, np.random.default_rng(0).uniform(0, 50, YEAR).round(3).tolist(), strict=True)
    ]
    full, served = fleet(10), [name_of(asset) for asset in fleet(900)]
    for name in served:
        ok(api.post(f"/assets/{name}/readings", json=rows[-144:]))
        assert ok(api.day_ahead(name)) == ok(api.day_ahead(name))
    rates = [
        rate(pushing(fleet(), 1), 8000, clients=8),
        rate(pushing(fleet(), 1), 2000),
    ]
    sizes = [stored()]
    rates.append(rate(pushing(full, YEAR), len(full), YEAR))
    sizes.append(stored())
    rates.append(rate(pushing(fleet(), 1000), FLEET * 52, 1000))
    first, in_turn = np.diff([*sizes, stored()], axis=0)
    rates += [
        rate(lambda call, n: call("GET", f"/forecast/day-ahead?asset={served[n % FLEET]}"), 10_000),
        # So many assets are asked for in turn that no answer is still trusted.
        rate(lambda call, n: call("GET", f"/forecast/day-ahead?asset={served[n % len(served)]}"), 9 * len(served)),
        rate(
            lambda call, n: call(
                "GET", f"{full[0]}/readings?start={times[144 * n][:10]}&end={times[144 * n + 150][:10]}"
            ),
            300,
        ),
        rate(lambda call, n: call("GET", f"{full[n]}/readings"), len(full), YEAR),
    ]
    return dict(zip(WORK, rates, strict=True)) | {
        "Bytes per stored value, a series at a time": first[0] / first[1],
        "The same, for 20 series that grow in turn": in_turn[0] / in_turn[1],
        "Memory of an API process, MB": psutil.Process(api.process.pid).memory_info().rss / 2**20,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--peer", type=shlex.split)
    arguments = parser.parse_args()
    with installed(on_postgres=not arguments.sqlite) as (installation, postgres):
        api = installation.serve("serve", "--no-worker")
        ours, theirs = measure(installation, api, [api.process.pid, *([postgres.pid] if postgres else [])]), []
        if arguments.peer:
            peer = json.loads(
                subprocess.run([*arguments.peer, postgres.new_database()], capture_output=True, check=True).stdout
            )
            theirs = [
                *(peer[name]["per_cpu_s"] for name in WORK.values()),
                *[peer["bytes_per_value"]] * 2,
                peer["worker_rss_mb"],
            ]
    heading("Work", "Meltemi", *(["FlexMeasures", "Ratio"] if theirs else []))
    for n, (name, value) in enumerate(ours.items()):
        show(name, f"{value:,.0f}", *([f"{theirs[n]:,.0f}", value / theirs[n]] if theirs else []))
