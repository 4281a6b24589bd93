"""Load and weather laid out as local day by clock slot."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, interpolate_gaps, lagged, mean_by, merged, spread
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History, WeatherBasis
from meltemi_models.features.filters import ewma

UNUSED = ("pressure", "wind_direction")


@dataclass(frozen=True, eq=False)
class Days:
    """The repeated autumn hour is averaged. The missing spring hour is a gap in load, and bridged in weather."""

    first: int
    load: Floats
    weather: Mapping[str, Floats]
    has_forecast: Mask
    """Which days had a weather forecast. On the others, measured weather stands in."""

    @staticmethod
    def of(history: History, first: int, stop: int) -> "Days":
        site = history.site
        slots = DAY // site.step
        period = site.grid.covering(*site.clock.first_instant(np.array([first, stop]) * DAY).tolist())
        cells = np.clip(period.wall // site.step - first * slots, 0, (stop - first) * slots - 1)

        def laid_out(values: Floats, gap_hours: int = 0) -> Floats:
            flat = mean_by(cells, values, (stop - first) * slots)
            return interpolate_gaps(flat, gap_hours * HOUR // site.step).reshape(-1, slots).astype(np.float32)

        forecast, measured = (
            {
                name: laid_out(values, gap_hours=3)
                for name, values in inputs.items()
                if variable(name).quantity.name not in UNUSED
            }
            for inputs in (history.forecast_inputs(period), history.measured_inputs(period))
        )
        unbiased = {name: _unbiased(forecast[name], measured[name]) for name in forecast.keys() & measured.keys()}
        has_forecast = np.any(
            [np.zeros(stop - first), *(np.isfinite(values).any(axis=1) for values in forecast.values())], axis=0
        )
        return Days(first, laid_out(history.target_in(period)), merged(forecast | unbiased, measured), has_forecast)

    @property
    def stop(self) -> int:
        return self.first + len(self.load)

    @property
    def slots(self) -> int:
        return int(self.load.shape[1])

    @property
    def basis(self) -> WeatherBasis:
        """What most of the last 90 days' weather is."""
        return "forecast" if self.has_forecast[-90:].mean() > 0.5 else "measured"

    def between(self, first: int, stop: int) -> "Days":
        """Those of these days that lie in a range."""
        rows = slice(max(first - self.first, 0), stop - self.first)
        weather = {name: values[rows] for name, values in self.weather.items()}
        return Days(self.first + rows.start, self.load[rows], weather, self.has_forecast[rows])

    def cells_of(self, period: Period) -> Ints:
        """Where each interval lies in the flattened table."""
        return period.wall // (DAY // self.slots) - self.first * self.slots


def _unbiased(forecast: Floats, measured: Floats) -> Floats:
    """Less its recent error in the same slot, as that stood two days before."""
    error = forecast - measured
    limit = 3 * spread(error)
    return forecast - lagged(np.nan_to_num(ewma(np.clip(error, -limit, limit), 7)), 2).astype(np.float32)


def around(values: Floats, hours: int) -> Floats:
    """The mean over some hours of the same day, along the last axis."""
    return np.asarray(ndimage.uniform_filter1d(values, values.shape[-1] * hours // 24 + 1, mode="nearest"))
