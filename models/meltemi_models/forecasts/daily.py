"""Each delivery day's energy and peak."""

import re
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.site import Site

_POWER = re.compile(r"[kMGT]?(W|VA)", re.IGNORECASE)


@dataclass(frozen=True)
class DayFigures:
    day: int
    energy: float | None
    energy_unit: str | None
    peak: float | None
    peak_at: int | None


def daily_figures(site: Site, own: Forecast, shown: Forecast) -> list[DayFigures]:
    """For the days that lie whole in a forecast on the asset's step, of which `shown` may be another step.

    Energy needs a unit of power or of energy. A peak needs steps shorter than the day.
    """
    if not site.traits.is_power or site.step > DAY:
        return []
    power = _POWER.fullmatch(site.unit.strip())
    unit = site.unit if site.is_amount else power and f"{power[0]}h"
    days = (site.market.days if site.step < DAY else site.grid).covering(own.period.start, own.period.end)
    hours = 1 if site.is_amount else np.diff(own.period.edges) / HOUR
    energies = np.diff(np.interp(days.edges, own.period.edges, np.cumsum([0, *(own.value * hours)])))
    has_peak = max(site.step, shown.period.grid.step.length) < DAY
    figures = []
    for day, start, end, energy in zip(
        days.numbers.tolist(), days.starts, days.edges[1:], energies.tolist(), strict=True
    ):
        if own.period.start <= start and end <= own.period.end and (unit or has_peak):
            peak = _peak(shown, shown.period.grid.covering(int(start), int(end))) if has_peak else (None, None)
            figures.append(DayFigures(day, *((energy, unit) if unit else (None, None)), *peak))
    return figures


def _peak(forecast: Forecast, day: Period) -> tuple[float, int]:
    whole = forecast.period
    part = forecast.during(day.between(max(day.first, whole.first), min(day.stop, whole.stop)))
    return float(part.value.max()), int(part.period.starts[part.value.argmax()])
