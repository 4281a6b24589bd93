"""What the log of events, its webhooks and the watch on alerts cost.

Usage: python benchmarks/events.py [--sqlite] [--events 400000]
"""

import argparse
import time

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from driving import Api, Caller, Installation, cpu_seconds, installed, median_ms
from meltemi.access.keys import OWNER
from meltemi.assets.saving import save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import list_assets
from meltemi.database import Database
from meltemi.events.log import WORKER, record
from meltemi.events.tables import events
from meltemi.schedule.alert_watch import log_alerts
from meltemi_models.synthetic import SITES
from support.processes import ok
from support.receivers import Receiver

ASSETS = 1000
SITE = AssetSettings(**SITES["load"].model_dump(), retrain_every=None, forecast_every=None)
READY = {"forecast_id": "f" * 32, "date": "2026-07-15", "status": "ok", "energy": 9834.2, "energy_unit": "MWh"}


def fill(database: Database, count: int, now: int) -> None:
    """A fleet, and a `forecast.ready` a day for each of its assets."""
    with database.write() as connection:
        for number in range(ASSETS):
            save_asset(connection, f"a{number}", SITE, caller=OWNER, now=now)
        fleet = list_assets(connection, OWNER)
    for first in range(ASSETS + 1, count, ASSETS):
        rows = [{"id": first + n, "asset_key": each.key, "asset_id": each.id} for n, each in enumerate(fleet)]
        with database.write() as connection:
            connection.execute(
                events.insert().values(time=now, type="forecast.ready", actor="worker", data=READY), rows
            )


def reading(api: Api, count: int) -> None:
    ten = ok(api.post("/keys", json={"assets": [f"a{number}" for number in range(10)]}))["key"]
    owner, limited = Caller(api), Caller(api, ten)
    for label, call, query in (
        ("Nothing new, ms", owner, f"after={count + 1}"),
        ("A page of 1,000, ms", owner, f"after={count // 2}"),
        ("All of one asset, ms", owner, "asset=a500"),
        ("A rare type, ms", owner, "type=key.created"),
        ("A page for a key with ten assets, ms", limited, f"after={count // 2}"),
    ):
        show(label, median_ms(lambda _, call=call, query=query: call("GET", f"/events?{query}"), 9))


def delivering(installation: Installation, api: Api, database: Database) -> None:
    worker = installation.start("worker")
    with Receiver() as quick, Receiver() as silent:
        silent.open.clear()
        for name, receiver in (("quick", quick), ("silent", silent)):
            ok(api.put(f"/webhooks/{name}", json={"url": receiver.url, "types": ["forecast.ready"]}))
        delays = []
        for count in range(1, 12):
            time.sleep(count / 17)
            ok(api.post("/webhooks/quick/test"))
            sent = time.monotonic()
            delays.append(quick.first(count)[-1].at - sent)
        show("From an event to its receiver, s", float(np.median(delays)))
        with database.write() as connection:
            for asset in list_assets(connection, OWNER):
                record(connection, "forecast.ready", READY, asset=asset, actor=WORKER, now=installation.now)
        started, used = time.monotonic(), cpu_seconds([worker.pid])
        show("1,000 deliveries beside a silent receiver, s", quick.first(len(delays) + ASSETS)[-1].at - started)
        show("The worker's CPU for them, s", cpu_seconds([worker.pid]) - used)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--events", type=int, default=400_000)
    options = parser.parse_args()
    with installed(on_postgres=not options.sqlite) as (installation, _):
        api, database = installation.serve("serve", "--no-worker"), Database(installation.engine().url)
        fill(database, options.events, installation.now)
        installation.query("ANALYZE")
        heading(f"With {options.events:,} events of {ASSETS:,} assets", "")
        reading(api, options.events)
        show("One look at every alert, ms", median_ms(lambda _: log_alerts(database, installation.now), 5))
        delivering(installation, api, database)
        database.close()


if __name__ == "__main__":
    main()
