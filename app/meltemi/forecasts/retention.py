"""Deleting live forecasts that a later one replaced before any gate. Scores at the gates stay as they were."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.database import among
from meltemi.forecasts.finding import SERVED, standing_at_gates
from meltemi.forecasts.tables import forecasts
from meltemi_models.basics.periods import DAY

_stored = forecasts.c
# By name, since it belongs to a subject above this one.
_SUBMISSIONS = sa.table("submissions", sa.column("asset_key"), sa.column("forecast_id"))


def delete_superseded(connection: sa.Connection, asset: Asset, *, before: int) -> int:
    """Of the served forecasts issued before a time, keep the last, and each that stood at a gate or was submitted."""
    site = asset.site
    query = sa.select(_stored.key, _stored.id, _stored.issued_at, _stored.start_time, _stored.end_time).where(SERVED)
    query = query.filter_by(asset_key=asset.key, grid=asset.grid).where(_stored.issued_at < before)
    rows = connection.execute(query.order_by(_stored.issued_at, _stored.key)).all()
    if not rows:
        return 0
    # One interval of each day, and of each part that a forecast cuts off a day, is enough to tell.
    edges = np.unique([edge for row in rows for edge in (row.start_time, row.end_time)])
    units = (site.market.days if site.step < DAY else site.grid).covering(int(edges[0]), int(edges[-1]))
    starts = np.union1d(edges, site.grid.start(site.grid.number(units.starts - 1) + 1))
    gates = asset.gates(site.delivery_days_of(starts))
    kept = set(standing_at_gates(rows, starts, gates).tolist())
    submitted = set(connection.scalars(sa.select(_SUBMISSIONS.c.forecast_id).filter_by(asset_key=asset.key)))
    doomed = [row.key for n, row in enumerate(rows[:-1]) if n not in kept and row.id not in submitted]
    return connection.execute(forecasts.delete().where(among(_stored.key, doomed))).rowcount if doomed else 0
