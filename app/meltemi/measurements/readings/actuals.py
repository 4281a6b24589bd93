"""The clean target, which forecasts are scored against."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.availability.store import load_outages
from meltemi.measurements.readings.store import load_readings
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History


def actuals(connection: sa.Connection, asset: Asset, period: Period, *, now: int, typical: bool = False) -> Floats:
    """The clean target. A portfolio has one where all its members do."""
    if asset.parts:
        each = (weight * actuals(connection, part, period, now=now, typical=typical) for part, weight in asset.parts)
        return sum(each, np.zeros(len(period)))
    margin = cleaning_margin(asset)
    needed = (asset.site.target, "invalid_seconds", "wind_speed")
    readings = load_readings(connection, asset, period.start - margin, period.end + margin, wanted=needed.__contains__)
    known = History.known_at(now, asset.site, readings, outages=load_outages(connection, asset), live=True)
    return known.measured(asset.site.target, period, typical=typical)


def cleaning_margin(asset: Asset) -> int:
    return max(7 * DAY, 20 * asset.site.step)
