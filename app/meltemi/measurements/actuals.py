"""The readings of a past period, with all that cleaning needs to judge them as it does for a model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, stations_of
from meltemi.measurements.availability.store import load_outages
from meltemi.measurements.readings.condensed import load_condensed, stored_variables
from meltemi.measurements.readings.points import too_long
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.measurements.weather.loading import load_weather
from meltemi.read_budget import make_room
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.cleaning import is_anemometer
from meltemi_models.data.history import History
from meltemi_models.data.sun import is_of_the_sky
from meltemi_models.data.weather_runs import Runs

# The target's habits, and a change of its level, take three weeks to show.
HABIT_SECONDS = 22 * DAY
# What it takes to put readings on one interval of a grid.
INTERVAL_BYTES = 150


def history_around(
    connection: sa.Connection,
    asset: Asset,
    start: int,
    end: int,
    *,
    now: int,
    wanted: Callable[[str], bool] = lambda _: False,
    most: int = 2**30,
    as_of: int | None = None,
    step: int | None = None,
) -> History:
    """Of the target, and of any other variables that are wanted, which share `most` rows in the period evenly.

    They are fine enough for intervals of `step` seconds, by default the asset's.
    """
    variables = stored_variables(connection, asset)
    most //= max(sum(map(wanted, variables)), 1)
    site, margin, runs = asset.site, cleaning_margin(asset), Runs()
    earliest = start - max(margin, HABIT_SECONDS)

    def judges_target(name: str) -> bool:
        is_needed = name in (site.target, "invalid_seconds", *site.inputs) or site.is_limit(name)
        return is_needed or is_anemometer(site, name) or (site.follows_sun and is_of_the_sky(name))

    def is_other(name: str) -> bool:
        return wanted(name) and not judges_target(name)

    # No series has more than a row a second.
    most_loaded = most + start - earliest + margin
    load = partial(
        load_condensed, connection, asset, step=step or site.step, most=most_loaded, as_of=as_of, variables=variables
    )
    readings = load(earliest, end + margin, wanted=judges_target) | load(start - margin, end + margin, wanted=is_other)
    if any(len(series.between(start, end)) >= most for series in readings.values()):
        raise too_long()
    if asset.may_have_weather and (site.inputs or site.traits.driver):
        stations = stations_of(connection, asset)
        runs = load_weather(connection, asset, stations, earliest, min(now, end + margin), until=end + margin)
    outages = load_outages(connection, asset)
    return History.known_at(now, site, dict(sorted(readings.items())), runs, outages, live=True)


def actuals(
    connection: sa.Connection,
    asset: Asset,
    period: Period,
    *,
    now: int,
    typical: bool = False,
    as_of: int | None = None,
) -> Floats:
    """The clean target. A portfolio has one where all its members do."""
    return actuals_and_invalid_share(connection, asset, period, now=now, typical=typical, as_of=as_of)[0]


def actuals_and_invalid_share(
    connection: sa.Connection,
    asset: Asset,
    period: Period,
    *,
    now: int,
    typical: bool = False,
    as_of: int | None = None,
) -> tuple[Floats, float | None]:
    """With the share of readings that were left out as invalid; for a portfolio, the greatest of its members'."""
    make_room(len(period) * INTERVAL_BYTES)
    total, shares = np.zeros(len(period)), []
    step = period.grid.step.length
    for part, weight in asset.parts or [(asset, 1)]:
        history = history_around(connection, part, period.start, period.end, now=now, as_of=as_of, step=step)
        total += weight * history.measured(part.site.target, period, typical=typical)
        shares.append(history.invalid_share(period))
    return total, max((share for share in shares if share is not None), default=None)
