"""The CPU time that the service takes for trajectories, explanations and a pumping allowance.

Usage: python benchmarks/questions.py [--sqlite]
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from driving import Caller, cpu_seconds, installed
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.history import History
from meltemi_models.data.weather_runs import Runs
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok

NOW, REPEATS = SITES["load"].clock.parse("2026-07-17T08:00"), 10
FED = {"humidity": 60, "cloud_cover": 50, "radiation": 300, "wind_speed_100m": 8}


def with_a_feeds_weather(history: History) -> History:
    runs, random = history.runs, np.random.default_rng(0)
    others = {name: mean * random.uniform(0.5, 1.5, len(runs.times)).round(2) for name, mean in FED.items()}
    return replace(history, runs=Runs.merge([(runs.issued, runs.times, runs.columns | others)]))


def since_the_last_run(history: History) -> History:
    """A run that changes every variable, and the last hours' readings."""
    recent = history.since(NOW - 4 * HOUR)
    runs = recent.runs[recent.runs.issued == recent.runs.issued.max()]
    return replace(recent, runs=replace(runs, issued=runs.issued + HOUR, values=runs.values * 0.95))


if __name__ == "__main__":
    assets = {kind: synthetic(SITES[kind], NOW, 365) for kind in ("load", "wind", "solar")}
    assets["load, five weather variables"] = with_a_feeds_weather(assets["load"])
    with installed(on_postgres="--sqlite" not in sys.argv) as (installation, _):
        installation.set_clock(NOW)
        # With the worker apart, so that its jobs are not counted.
        api = installation.serve("serve", "--no-worker")
        installation.start("worker")
        call = Caller(api)

        def cpu_ms(request: Callable[[int], object]) -> float:
            request(REPEATS)
            started = cpu_seconds([api.process.pid])
            for repeat in range(REPEATS):
                request(repeat)
            return 1000 * (cpu_seconds([api.process.pid]) - started) / REPEATS

        heading("Asset", "200 trajectories, ms", "Explanation by the day before, ms", "By another issue, ms")
        for name, history in assets.items():
            asset = api.new_asset(history.site)
            api.push(asset, history.at(NOW - 3 * HOUR))
            api.train(asset)
            old = ok(api.day_ahead(asset))["id"]
            api.push(asset, since_the_last_run(history))
            explanation = f"/forecasts/{ok(api.day_ahead(asset))['id']}/explanation"
            # Another level each time, or the answer would come from the cache.
            samples = f"/forecast/day-ahead?asset={name_of(asset)}&samples=200&quantiles=0.5"
            paths = (
                lambda n, at=samples: f"{at}{n}",
                lambda _, at=explanation: at,
                lambda _, at=f"{explanation}?against={old}": at,
            )
            show(name, *(cpu_ms(lambda n, path=path: call("GET", path(n))) for path in paths))

        history, well = synthetic(SITES["aquifer"], NOW, 3650), api.new_asset(SITES["aquifer"])
        api.push(well, history)
        api.train(well)
        heading("Allowance for", "ms")
        for days in (90, 365):
            body = json.dumps({"min_head": history.target[-1] - 1, "end": history.site.clock.text(NOW + days * DAY)})
            show(f"{days} days", cpu_ms(lambda _, body=body: call("POST", f"{well}/pumping-allowance", body)))
