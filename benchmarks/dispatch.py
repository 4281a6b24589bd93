"""What a desk asks of a fleet: every asset's day at once, the alerts, and one stored forecast.

Usage: python benchmarks/dispatch.py [--sqlite] [--assets N]

Half of the assets are quarter-hourly loads and half hourly wind farms. All are submitted, and a tenth are adjusted.
To keep the set-up short, those of a kind store copies of one forecast. Times are the server's CPU, through HTTP.
"""

import argparse
import json
import os

from common import heading, show  # isort: skip (it sets the thread count first)

from driving import Caller, cpu_seconds, installed
from meltemi.access.keys import OWNER
from meltemi.assets.saving import save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import find_asset
from meltemi.demo.seeding import add_asset
from meltemi.deployment import Deployment, open_deployment
from meltemi.forecasts import records
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.serving import routine_period
from meltemi_models.basics.periods import DAY, date_of
from meltemi_models.synthetic import SITES, synthetic

AS_TRADED = "resolution=PT15M&unit=MWh"
# With how often each is asked.
QUESTIONS = {
    "The fleet's day, JSON": ("/fleet/day-ahead", 3),
    "At PT15M in MWh, JSON": (f"/fleet/day-ahead?{AS_TRADED}", 3),
    "The same as CSV": (f"/fleet/day-ahead?{AS_TRADED}&format=csv", 3),
    "The same as Parquet": (f"/fleet/day-ahead?{AS_TRADED}&format=parquet", 3),
    "The fleet's alerts": ("/alerts", 3),
    "One day, asked again": ("/forecast/day-ahead?asset=a2", 2000),
    "One day that is adjusted, asked again": ("/forecast/day-ahead?asset=a0", 2000),
    "200 trajectories of a day, not asked before": ("/forecast/day-ahead?asset=a{even}&samples=200", 50),
    "A day's total and threshold, not asked before": ("/forecast/day-ahead?asset=a{even}&total=1&threshold=400", 50),
}


def seed(deployment: Deployment, count: int, now: int) -> None:
    issued = []
    for kind in ("load", "wind"):
        site = AssetSettings(**SITES[kind].model_dump())
        asset = add_asset(deployment, f"a{len(issued)}", site, synthetic(site, now, 40), created_at=now)
        issued.append((site, Issuer.at(deployment, asset, now).forecast(routine_period(asset, now))))
    with deployment.database.write() as connection:
        for n in range(count):
            site, record = issued[n % 2]
            save_asset(connection, f"a{n}", site, caller=OWNER, now=now)
            records.store(connection, find_asset(connection, f"a{n}", OWNER), record, "routine")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--assets", type=int, default=1000)
    arguments = parser.parse_args()
    with installed(on_postgres=not arguments.sqlite) as (installation, _):
        os.environ |= installation.environment
        seed(open_deployment(), arguments.assets, now := installation.now)
        api = installation.serve("serve", "--no-worker")
        call, today = Caller(api), SITES["load"].market.days.number(now)
        start, end = (SITES["load"].clock.text(now + days * DAY) for days in (0, 2))
        for n in range(arguments.assets):
            call("POST", f"/assets/a{n}/submissions", json.dumps({"date": date_of(today + 1).isoformat()}))
            if n % 20 < 2:
                terms = {"start": start, "end": end, "scale": 0.8, "reason": "Strike"}
                call("POST", f"/assets/a{n}/adjustments", json.dumps(terms))

        heading(f"{arguments.assets:,} assets", "Milliseconds of CPU", "kB")
        for label, (path, repeats) in QUESTIONS.items():
            size, before = len(call("GET", path.format(even=0))), cpu_seconds([api.process.pid])
            for n in range(1, repeats + 1):
                call("GET", path.format(even=2 * n % arguments.assets))
            show(label, 1000 * (cpu_seconds([api.process.pid]) - before) / repeats, size // 1000)
