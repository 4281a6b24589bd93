"""Each delivery day's energy and peak."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.totals import energy_of
from meltemi_models.site import Site


def energy_unit(site: Site) -> str | None:
    return (site.unit if site.is_amount else energy_of(site.unit)) if site.traits.is_power else None


def energies(site: Site, period: Period, values: Floats) -> Floats:
    """Of each interval: an amount as it is, and a rate times its hours."""
    return values if site.is_amount else values * (np.diff(period.edges) / HOUR)


@dataclass(frozen=True)
class DayFigures:
    day: int
    energy: float | None
    energy_unit: str | None
    peak: float | None
    peak_at: int | None


def energy_within(site: Site, day: int, period: Period, values: Floats) -> float:
    """Of some of a delivery day's intervals. One that straddles the market's midnight counts in part."""
    edges = period.edges.clip(*site.market.bounds(day)) if site.step < DAY else period.edges
    return float(energies(site, period, values) @ (np.diff(edges) / np.diff(period.edges)))


def daily_figures(site: Site, own: Forecast, shown: Forecast) -> list[DayFigures]:
    """For the days that lie whole in a forecast on the asset's step, of which `shown` may be another step.

    Energy needs a unit of power or of energy. A peak needs steps shorter than the day.
    """
    if not site.traits.is_power or site.step > DAY:
        return []
    unit = energy_unit(site)
    days = (site.market.days if site.step < DAY else site.grid).covering(own.period.start, own.period.end)
    so_far = np.cumsum([0, *energies(site, own.period, own.value)])
    totals = np.diff(np.interp(days.edges, own.period.edges, so_far))
    has_peak = max(site.step, shown.period.grid.step.length) < DAY
    figures = []
    for day, start, end, energy in zip(
        days.numbers.tolist(), days.starts, days.edges[1:], totals.tolist(), strict=True
    ):
        if own.period.start <= start and end <= own.period.end and (unit or has_peak):
            peak = _peak(shown, shown.period.grid.covering(int(start), int(end))) if has_peak else (None, None)
            figures.append(DayFigures(day, *((energy, unit) if unit else (None, None)), *peak))
    return figures


def _peak(forecast: Forecast, day: Period) -> tuple[float, int]:
    whole = forecast.period
    part = forecast.during(day.between(max(day.first, whole.first), min(day.stop, whole.stop)))
    return float(part.value.max()), int(part.period.starts[part.value.argmax()])
