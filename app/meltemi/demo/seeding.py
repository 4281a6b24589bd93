"""Fills a new database as if the service had been running on synthetic assets for a while."""

import uuid

import numpy as np

from meltemi import clock
from meltemi.access.keys import OWNER
from meltemi.access.visits import new_token
from meltemi.assets.saving import save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import Asset, find_asset
from meltemi.deployment import Deployment
from meltemi.forecasts.serving import issue_routine
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings.store import store_readings
from meltemi.measurements.rivals.store import store_rival
from meltemi.measurements.weather.store import store_runs
from meltemi.reader.batch import Batch
from meltemi.training.fitting import store_version
from meltemi.training.registry import DEFAULT, ModelSpec
from meltemi_models.basics.periods import DAY, MINUTE, WEEK
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

SYNTHETIC = "Synthetic: made-up data, for the demo"
# By id: the kind, days of history, and the days before today at whose gates a forecast is issued.
ASSETS = {
    "demo-load": ("load", 450, range(14, 0, -1)),
    "demo-wind": ("wind", 365, range(14, 0, -1)),
    "demo-solar": ("solar", 365, range(14, 0, -1)),
    "demo-well": ("aquifer", 10 * 365, range(30, 0, -1)),
    "demo-river": ("inflow", 50 * 365, range(400, 0, -20)),
}


def seed(deployment: Deployment) -> None:
    now, issues = clock.now(), []
    for asset_id, (kind, days, days_back) in ASSETS.items():
        site = AssetSettings(**SITES[kind].model_dump(), description=SYNTHETIC)
        moments = _before_gates(site, days_back, now)
        asset = add_asset(deployment, asset_id, site, synthetic(site, now, days), created_at=moments[0])
        asset = _trained(deployment, asset, moments[0])
        issues += [(moment, asset) for moment in moments]
    # In order of time, as the log shows them. The sort is stable, so the net load follows its members.
    for moment, asset in sorted([*issues, *_add_net_load(deployment, now)], key=lambda issue: issue[0]):
        issue_routine(deployment, asset, now=moment)
    _add_rival(deployment, now)


def _add_net_load(deployment: Deployment, now: int) -> list[tuple[int, Asset]]:
    """With the moments at which it is to be forecast."""
    given = SITES["wind"].model_dump() | {"kind": "portfolio", "capacity": None, "description": SYNTHETIC}
    site = AssetSettings.model_validate(given | {"members": {"demo-load": 1, "demo-wind": -1, "demo-solar": -1}})
    moments = _before_gates(site, ASSETS["demo-load"][2], now)
    with deployment.database.write() as connection:
        save_asset(connection, "demo-net-load", site, caller=OWNER, now=moments[0])
        asset = find_asset(connection, "demo-net-load", OWNER)
    return [(moment, asset) for moment in moments]


def _add_rival(deployment: Deployment, now: int) -> None:
    """One that repeats the load of a week before."""
    with deployment.database.write() as connection:
        asset = find_asset(connection, "demo-load", OWNER)
        load = load_history(connection, asset, now, now - 4 * WEEK).readings["load"]
        store_rival(connection, asset, "last-week", Batch(load.times + WEEK, load.times + DAY, {"value": load.values}))


def _before_gates(site: AssetSettings, days_back: range, now: int) -> list[int]:
    """Today's gate counts too, once it has passed."""
    today = site.market.days.number(now)
    return [moment for back in (*days_back, 0) if (moment := site.market.gate_of(today - back + 1) - 30 * MINUTE) < now]


def add_asset(
    deployment: Deployment, asset_id: str, site: AssetSettings, history: History, *, created_at: int
) -> Asset:
    runs = history.runs
    order = np.lexsort((runs.times, runs.issued))
    with deployment.database.write() as connection:
        save_asset(connection, asset_id, site, caller=OWNER, now=created_at)
        asset = find_asset(connection, asset_id, OWNER)
        store_readings(connection, [(asset, history.readings)], now=history.now)
        store_runs(
            connection,
            asset,
            runs.issued[order],
            runs.times[order],
            {name: c[order] for name, c in runs.columns.items()},
            now=history.now,
        )
        return find_asset(connection, asset_id, OWNER)


def _trained(deployment: Deployment, asset: Asset, as_of: int) -> Asset:
    spec = ModelSpec(method="auto")
    with deployment.database.read() as connection:
        history = load_history(connection, asset, as_of)
    trained = train(make_method(spec.method, asset.site), history)
    store_version(deployment, asset, DEFAULT, {DEFAULT: spec}, trained, as_of=as_of, job_id=uuid.uuid4().hex)
    with deployment.database.read() as connection:
        return find_asset(connection, asset.id, OWNER)


def welcome(address: str, deployment: Deployment) -> str:
    curl = f"curl -H 'Authorization: Bearer {deployment.admin_key}'"
    return f"""
Meltemi is running with synthetic assets.

The console (this link signs you in):
  {address}/login?token={new_token(deployment, OWNER.key_id, now=clock.now())}

Tomorrow's forecast:
  {curl} '{address}/forecast/day-ahead?asset=demo-load'
Scores:
  {curl} '{address}/metrics'
API docs:
  {address}/docs

Ctrl+C stops it.
"""
