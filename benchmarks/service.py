"""How long each route and command takes, on a small and a large synthetic history.

Usage: python benchmarks/service.py [--sqlite] [--import-values N]

Times are the CPU time of the API, the worker and the database, with keys checked and commits durable.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator
from functools import partial

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np
import psutil

from driving import Api, Caller, Installation, cpu_ms, cpu_seconds, installed, servers_of
from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.postgres import Postgres
from support.processes import kill, name_of, ok

# For the small and the large case: days of load and wind, days of wells and rivers, and assets in one request.
SIZES = ((30, 1095, 10), (1095, 10_950, 500))
Timer = Callable[[Callable[[int], object], int], float]
Timings = Iterator[tuple[str, float]]


def kinds(api: Api, timer: Timer, now: int, days: int, long_days: int) -> Iterator[tuple[str, str, float, float]]:
    for kind, site in SITES.items():
        asset = api.new_asset(site)
        api.push(asset, synthetic(site, now, days if site.step < DAY else long_days))
        training, day, call = (
            timer(lambda _, asset=asset: api.train(asset), 1),
            ok(api.day_ahead(asset)),
            Caller(api),
        )
        body = json.dumps({"start": day["start"], "end": day["end"]})
        yield (
            kind,
            asset,
            training,
            timer(lambda _, a=asset, b=body, call=call: call("POST", f"{a}/forecasts", b), 9),
        )


def routes(api: Api, timer: Timer, now: int, days: int, long_days: int, fleet: int) -> Timings:
    call, assets, site = Caller(api), {}, SITES["load"]
    for kind, asset, training, forecast in kinds(api, timer, now, days, long_days):
        assets[kind] = asset
        yield f"Train `auto`, {kind}", training
        yield f"Compute and store a day-ahead forecast, {kind}", forecast

    def timed(name: str, method: str, path: str, body: object = None, repeats: int = 5) -> tuple[str, float]:
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        media_type = "text/csv" if isinstance(body, str) else "application/json"
        if repeats > 1:
            call(method, path, text, content_type=media_type)
        return name, timer(lambda _: call(method, path, text, content_type=media_type), repeats)

    load, wind, well, text = assets["load"], assets["wind"], assets["aquifer"], site.clock.text
    today, ahead = (
        site.market.days.number(now),
        f"start={text(now)[:16]}&end={text(now + min(days // 10, 45) * DAY)[:10]}",
    )
    whole, history = f"start={text(now - days * DAY)[:10]}&end={text(now)[:10]}", synthetic(site, now, days)
    for day in range(today - min(days // 3, 90), today):
        period = site.delivery_day(day)
        ok(
            api.post(
                f"{load}/forecasts",
                json={
                    "start": text(period.start),
                    "end": text(period.end),
                    "issued_at": text(site.market.gate_of(day)),
                },
            )
        )
    rows = list(zip(site.clock.texts(history.span.starts), history.target.tolist(), strict=True))
    rival = "issued_at,time,value\n" + "".join(f"{text(now - 2000 * DAY)},{time},{value}\n" for time, value in rows)
    yield timed(
        "Push the history as CSV",
        "POST",
        f"{api.new_asset(site)}/readings",
        "time,load\n" + "".join(f"{t},{v}\n" for t, v in rows),
        1,
    )
    yield timed("Push a rival's forecasts of it", "POST", f"{load}/rival-forecasts/vendor", rival, 1)
    for route in ("readings", "readings?resolution=P1D", "quality", "statistics", "correlations", "models"):
        yield timed(f"`/{route}`", "GET", f"{load}/{route}")
    yield timed("`/weather-forecasts`", "GET", f"{load}/weather-forecasts?{whole}")
    yield timed("`/power-curve`", "GET", f"{wind}/power-curve")
    yield timed("`/forecast`, 3 and 45 days", "GET", f"/forecast?asset={name_of(load)}&{ahead}")
    scenario = {"start": text(now), "end": text(now + days * DAY), "scenario": {"scale": {"pumping": 0.8}}}
    yield timed("A well's scenario, 30 days and 3 years", "POST", f"{well}/forecasts", scenario)
    for by in ("", "&by=lead"):
        yield timed(
            f"`/metrics{by.replace('&', '?')}`, 10 and 90 days",
            "GET",
            f"/metrics?asset={name_of(load)}&source=replay&{whole}{by}",
        )
    for tab in ("", "/accuracy", "/data", "/models"):
        yield timed(f"Console: {tab[1:] or 'forecast'}", "GET", f"/console{load}{tab}")
    sectors = [{"name": "works", "consumption": 100, "change": [-2, 0, 1, 3]}] * (fleet // 5)
    yield timed(
        "`/plans/consumption`, 2 and 100 sectors for 30 years",
        "POST",
        "/plans/consumption",
        {"sectors": sectors, "years": 30},
    )
    yield (
        "A backtest of 10 and 90 days",
        timer(
            lambda _: api.finished(
                api.post(
                    "/backtests",
                    json={"asset": name_of(load), "start": text(now - min(days // 3, 90) * DAY), "end": text(now)},
                )
            ),
            1,
        ),
    )
    yield from many_assets(api, timer, now, fleet)
    yield timed("Delete an asset", "DELETE", f"{load}?purge=true", repeats=1)


def many_assets(api: Api, timer: Timer, now: int, count: int) -> Timings:
    site, call = SITES["wind"], Caller(api)
    names = [name_of(api.new_asset(site)) for _ in range(count)]
    rows = [(name, now - 3600 * (n + 1), n % 29) for n in range(1000 // count) for name in names]

    span = 3600 * (1000 // count)

    def as_json(turn: int) -> str:
        return json.dumps([{"asset": name, "time": time - turn * span, "power": power} for name, time, power in rows])

    def as_lines(turn: int) -> str:
        return "\n".join(f"scada,asset={name} wind_speed={speed} {time - turn * span}" for name, time, speed in rows)

    yield "1,000 rows for 10 and 500 assets", timer(lambda n: call("POST", "/readings", as_json(n)), 5)
    yield "The same as line protocol", timer(lambda n: call("POST", "/api/v2/write?precision=s", as_lines(n)), 5)
    total = api.new_asset(site.changed(kind="portfolio"), members=dict.fromkeys(names, 1))
    path = f"/forecast/day-ahead?asset={name_of(total)}"
    yield "A portfolio of them: issue it and its members", timer(lambda _: call("GET", path), 1)
    yield "Read it again", timer(lambda _: call("GET", path), 5)


def commands(installation: Installation) -> Timings:
    def run(*arguments: object, **settings: str) -> None:
        result = installation.run(*arguments, **settings)
        assert result.returncode == 0, result.stderr

    timer = partial(cpu_ms, [os.getpid()])
    file, elsewhere = installation.folder / "backup.zip", str(installation.folder / "restored")
    yield "`meltemi --help`", timer(lambda _: run("--help"), 5)
    yield "`meltemi keys list`", timer(lambda _: run("keys", "list"), 3)
    yield (
        "A restart of the API, until it serves",
        timer(lambda _: kill(installation.serve("serve", "--no-worker").process), 3),
    )
    yield "`meltemi backup`", timer(lambda _: run("backup", file), 1)
    yield (
        "`meltemi restore`, to SQLite",
        timer(lambda _: run("restore", file, MELTEMI_DATA_DIR=elsewhere, MELTEMI_DATABASE_URL=""), 1),
    )


def big_import(installation: Installation, postgres: Postgres | None, values: int) -> None:
    names, path = ["power", "wind_speed", "temperature", "wind_direction", "humidity"], installation.folder / "big.csv"
    rows = values // len(names)
    with path.open("w") as file:
        print("time", *names, sep=",", file=file)
        for start in range(0, rows, 100_000):
            numbers = np.arange(start, min(start + 100_000, rows))
            times = (installation.now // 60 * 60 - 60 * (rows - numbers)).astype("datetime64[s]")
            cells = [map(str, (numbers * (7 + n) % 2900 / 100).tolist()) for n in range(len(names))]
            print(
                *map(",".join, zip(np.datetime_as_string(times, timezone="UTC"), *cells, strict=True)),
                sep="\n",
                file=file,
            )
    api = installation.serve("serve", "--no-worker")
    asset, counted = name_of(api.new_asset(SITES["wind"])), [os.getpid(), *([postgres.pid] if postgres else [])]
    started, peak = cpu_seconds(counted), 0
    process = installation.start("import", asset, path)
    while process.poll() is None:
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0, installation.log
    rate = values / (cpu_seconds(counted) - started)
    print(f"\n`meltemi import` of {values:,} values: {rate:,.0f} a CPU second, in {peak >> 20} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--import-values", type=int, default=10_000_000)
    arguments, columns = parser.parse_args(), []
    for size in SIZES:
        with installed(on_postgres=not arguments.sqlite) as (installation, postgres):
            api = installation.serve()
            timings = dict(routes(api, partial(cpu_ms, servers_of(installation, postgres)), installation.now, *size))
            kill(api.process)
            columns.append(timings | dict(commands(installation)))
            if size == SIZES[-1]:
                heading("CPU milliseconds", "Small", "Large")
                for name in columns[0]:
                    show(name, *(f"{column[name]:,.0f}" for column in columns))
                if arguments.import_values:
                    big_import(installation, postgres, arguments.import_values)
