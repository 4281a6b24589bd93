"""The baseline for wind, which needs no readings to start from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import hub_speed, winds_of
from meltemi_models.forecasts.forecast import LEVELS, MASSES, NORMAL, Forecast, Method

BINS, MIN_PER_BIN = 10, 12
# A usual farm's curve, in m/s: where it starts, how much more wind gives two thirds of capacity, and how steep it is.
CUT_IN, CURVE_SCALE, CURVE_SHAPE, FULL_SHARE = 2, 7.6, 2.25, 0.98
# How far the wind at an unknown farm is from its forecast: in m/s, and as a share of the speed.
SPEED_ERROR, RELATIVE_SPEED_ERROR = 1.1, 0.18
# A usual farm's quantiles of the share of capacity, whatever the wind.
USUAL_SHARES = np.array([0, 0, 0.05, 0.1, 0.18, 0.27, 0.38, 0.52, 0.68, 0.86, 0.97])
# The farm's own readings take over from the usual farm between these ages. A few days show too few winds.
HANDOVER_SECONDS = (5 * DAY, 21 * DAY)


@dataclass
class PowerCurve(Method):
    """Recent power at a similar forecast speed or, where no speed is forecast, at any speed.

    A young farm leans on a usual one. Its tables hold the mean share of capacity, and then the quantiles.
    """

    def fit(self, history: History) -> Self:
        return self

    def uses(self, name: str) -> bool:
        return variable(name).quantity.name in ("wind_speed", "wind_u", "wind_v")

    def predict(self, history: History, period: Period) -> Forecast:
        speed = hub_speed(history.forecast_inputs(period), len(period))
        shares = np.where(np.isfinite(speed)[:, None], _usual_curve(speed), USUAL_SHARES)
        table = np.column_stack([shares @ MASSES, shares])
        if history.has_target:
            own, seconds = _from_readings(history, period, np.isfinite(speed))
            table += (own - table) * np.interp(seconds, HANDOVER_SECONDS, (0, 1))[:, None]
        table *= history.site.capacity_at(period.starts)[:, None]
        return Forecast(period, table[:, 0], table[:, 1:])


def _usual_curve(speed: Floats) -> Floats:
    speeds = speed[:, None] + np.outer(SPEED_ERROR + RELATIVE_SPEED_ERROR * speed, NORMAL)
    return np.asarray(-FULL_SHARE * np.expm1(-((np.maximum(speeds - CUT_IN, 0) / CURVE_SCALE) ** CURVE_SHAPE)))


def _from_readings(history: History, period: Period, has_wind: Mask) -> tuple[Floats, Floats]:
    """The farm's own table, and for each row the seconds of readings that it rests on."""
    site, span = history.site, history.span
    share = history.target / site.capacity_at(span.starts)
    table = np.tile([np.nanmean(share), *np.nanquantile(share, LEVELS)], (len(period), 1))
    # Readings that have no forecast beside them say nothing of the curve.
    counts = np.where(has_wind, 0.0, np.isfinite(share).sum())
    past, future = (winds_of(history.forecast_inputs(each)) for each in (span, period))
    for place in [place for place in future if place in past][:1]:
        speed, ahead = past[place].speed, future[place].speed
        rows = np.flatnonzero(np.isfinite(speed + share))
        if bins := min(BINS, len(rows) // MIN_PER_BIN):
            binned = rows[np.argsort(speed[rows], kind="stable")][len(rows) % bins :].reshape(bins, -1)
            curves = np.vstack([share[binned].mean(axis=1), np.quantile(share[binned], LEVELS, axis=1)])
            given, middles = np.isfinite(ahead), speed[binned].mean(axis=1)
            table[given] = np.column_stack([np.interp(ahead[given], middles, curve) for curve in curves])
            counts[given] = len(rows)
    return table, counts * site.step
