"""Fills a new database as if the service had been running on synthetic assets for a while."""

import uuid

import numpy as np

from meltemi import clock
from meltemi.access.keys import OWNER
from meltemi.assets.saving import save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import Asset, find_asset
from meltemi.deployment import Deployment
from meltemi.forecasts.serving import issue_routine
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings import store_readings
from meltemi.measurements.runs import store_runs
from meltemi.training.fitting import store_version
from meltemi.training.registry import DEFAULT, Recipe
from meltemi_models.catalog import make_method
from meltemi_models.periods import MINUTE
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

# By id: the kind, days of history, and the days before today at whose gates a forecast is issued.
ASSETS = {
    "demo-load": ("load", 450, range(14, 0, -1)),
    "demo-wind": ("wind", 365, range(14, 0, -1)),
    "demo-well": ("aquifer", 10 * 365, range(30, 0, -1)),
    "demo-river": ("inflow", 50 * 365, range(400, 0, -20)),
}


def seed(deployment: Deployment) -> None:
    now = clock.now()
    for asset_id, (kind, days, days_back) in ASSETS.items():
        site = AssetSettings(**SITES[kind].model_dump(), description="Synthetic: made-up data, for the demo")
        today = site.market.days.number(now)
        moments = [site.market.gate_of(today - back + 1) - 30 * MINUTE for back in days_back]
        asset = _with_data(deployment, asset_id, site, days, created_at=moments[0], now=now)
        _train(deployment, asset, moments[0])
        for moment in moments:
            issue_routine(deployment, asset, now=moment)


def _with_data(
    deployment: Deployment, asset_id: str, site: AssetSettings, days: int, *, created_at: int, now: int
) -> Asset:
    history = synthetic(site, now, days)
    runs = history.runs
    order = np.lexsort((runs.times, runs.issued))
    with deployment.database.write() as connection:
        save_asset(connection, asset_id, site, caller=OWNER, now=created_at)
        asset = find_asset(connection, asset_id, OWNER)
        store_readings(connection, asset, history.readings)
        store_runs(
            connection,
            asset,
            runs.issued[order],
            runs.times[order],
            {name: c[order] for name, c in runs.columns.items()},
            now=now,
        )
        return find_asset(connection, asset_id, OWNER)


def _train(deployment: Deployment, asset: Asset, as_of: int) -> None:
    recipe = Recipe(method="auto")
    with deployment.database.read() as connection:
        history = load_history(connection, asset, as_of)
    trained = train(make_method(recipe.method, asset.site), history)
    store_version(deployment, asset, DEFAULT, recipe, trained, as_of=as_of, job_id=uuid.uuid4().hex)


def welcome(address: str, key: str) -> str:
    curl = f"curl -H 'Authorization: Bearer {key}'"
    return f"""
Meltemi is running with synthetic assets: {", ".join(ASSETS)}.

Tomorrow's forecast:
  {curl} '{address}/forecast/day-ahead?asset=demo-load'
Scores:
  {curl} '{address}/metrics'
API docs:
  {address}/docs

Ctrl+C stops it.
"""
