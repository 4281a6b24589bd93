"""How fast the service is, through HTTP and the command line, on synthetic data.

Usage: python benchmarks/service.py [--postgres] [--import-values N]
The server is held to one core, and commits are durable. Times are the client's, so they include its own work.
"""

import argparse
import http.client
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np
import pandas as pd

from meltemi_models.periods import DAY
from meltemi_models.synthetic import SITES, synthetic

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.postgres import Postgres
from support.processes import ADMIN_KEY, Api, Installation, name_of, ok


class Caller:
    """A bare client on one connection, since a richer one would take longer than the server."""

    def __init__(self, api: Api, key: str = ADMIN_KEY) -> None:
        self.connection, self.key = http.client.HTTPConnection("127.0.0.1", api.base_url.port), key

    def __call__(self, method: str, path: str, body: str | None = None, media_type: str = "application/json") -> None:
        self.connection.request(
            method, path, body and body.encode(), {"Authorization": f"Bearer {self.key}", "Content-Type": media_type}
        )
        response = self.connection.getresponse()
        content = response.read()
        assert response.status < 300, content


def median_ms(work: Callable[[int], object], repeats: int) -> float:
    times = []
    for n in range(repeats):
        started = time.perf_counter()
        work(n)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def forecasts(api: Api, now: int) -> None:
    key = ok(api.post("/keys", json={"role": "admin"}))["key"]
    for kind, days in {"load": 1095, "wind": 730, "aquifer": 7300, "inflow": 25_000}.items():
        site = SITES[kind]
        asset = api.new_asset(site)
        api.push(asset, synthetic(site, now, days))
        show(f"{kind}: train on {days:,} days", f"{median_ms(lambda _, asset=asset: api.train(asset), 1):.0f} ms")
        day, call = ok(api.day_ahead(asset)), Caller(api, key)
        body = json.dumps({"start": day["start"], "end": day["end"]})
        for name, repeats, request in (
            ("compute and store a day-ahead forecast", 30, ("POST", f"{asset}/forecasts", body)),
            ("serve a stored one", 1000, ("GET", f"/forecast/day-ahead?asset={name_of(asset)}")),
        ):
            show(
                f"{kind}: {name}", f"{median_ms(lambda _, call=call, request=request: call(*request), repeats):.2f} ms"
            )


def pushes(api: Api, now: int) -> None:
    site = SITES["load"].changed(resolution="PT30M")
    history = synthetic(site, now, 1096)
    frame = pd.DataFrame({"time": site.clock.texts(history.span.starts), "load": history.target})
    assets = [api.new_asset(site) for _ in range(11)]
    bodies = {"text/csv": frame.to_csv(index=False), "application/json": frame.to_json(orient="records")}
    call = Caller(api)
    for media_type, body in bodies.items():
        took = median_ms(
            lambda _, body=body, media_type=media_type: call("POST", f"{assets.pop()}/readings", body, media_type), 5
        )
        show(f"store three years of half-hours as {media_type}", f"{took:.0f} ms")
    asset, rows = assets.pop(), json.loads(bodies["application/json"])
    show(
        "store one reading",
        f"{median_ms(lambda n: call('POST', f'{asset}/readings', json.dumps(rows[n])), 300):.2f} ms",
    )
    call("POST", f"{asset}/readings", bodies["text/csv"], "text/csv")
    for route in ("readings", "quality"):
        show(
            f"{route} of three years", f"{median_ms(lambda _, route=route: call('GET', f'{asset}/{route}'), 5):.0f} ms"
        )

    fleet = [name_of(api.new_asset(SITES["wind"])) for _ in range(10)]
    lines = [
        f"scada,asset={name},host=bridge power={n % 29}.5,wind_speed={n % 17}.25 {(now - 60 * DAY + n) * 10**9}"
        for n in range(5000)
        for name in fleet
    ]
    batches = ["\n".join(lines[start : start + 1000]) for start in range(0, len(lines), 1000)]
    call = Caller(api)
    took = median_ms(lambda n: call("POST", "/api/v2/write", batches[n], "text/plain"), len(batches))
    show("line protocol: 1,000 lines a batch, 10 assets, 2 fields", f"{1e6 / took:,.0f} lines/s")


def big_import(installation: Installation, api: Api, values: int, columns: int) -> None:
    rows, path = values // columns, installation.folder / "big.csv"
    names = ["power", "wind_speed", "temperature", "wind_direction", "humidity"][:columns]
    with path.open("w") as file:
        print("time", *names, sep=",", file=file)
        for start in range(0, rows, 100_000):
            numbers = np.arange(start, min(start + 100_000, rows))
            times = (installation.now // 60 * 60 - 60 * (rows - numbers)).astype("datetime64[s]")
            cells = [
                np.datetime_as_string(times, timezone="UTC").tolist(),
                *(map(str, (numbers * (7 + n) % 2900 / 100).tolist()) for n in range(columns)),
            ]
            print(*map(",".join, zip(*cells, strict=True)), sep="\n", file=file)
    started = time.perf_counter()
    process = installation.start("import", name_of(api.new_asset(SITES["wind"])), path)
    peak = 0
    while process.poll() is None:
        peak = max(
            [
                peak,
                *(
                    int(line.split()[1])
                    for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
                    if "VmHWM" in line
                ),
            ]
        )
        time.sleep(0.1)
    assert process.returncode == 0, installation.log
    show(
        f"`meltemi import`: {values:,} values, {columns} a row",
        f"{values / (time.perf_counter() - started):,.0f} values/s, {peak / 1024:.0f} MB",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--import-values", type=int, default=10_000_000)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(Postgres(durable=True)).new_database() if arguments.postgres else None
        installation = stack.enter_context(Installation(stack.enter_context(tempfile.TemporaryDirectory()), url))
        api = installation.serve()
        for thread in Path(f"/proc/{api.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {min(os.sched_getaffinity(0))})
        heading("Work", "Postgres" if url else "SQLite")
        forecasts(api, installation.now)
        pushes(api, installation.now)
        for count in (5, 1) if arguments.import_values else ():
            big_import(installation, api, arguments.import_values, count)
