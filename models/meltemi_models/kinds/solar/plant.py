"""A plant over its recent past and the time ahead: what it gave, and what its panel would give."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, merged
from meltemi_models.basics.periods import Period
from meltemi_models.data.history import History
from meltemi_models.data.series import from_rates
from meltemi_models.data.sun import Sun, is_of_the_sky, radiation_in
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.kinds.solar.panel import Panel, Sky, ceiling_of


@dataclass(frozen=True)
class Plant:
    """Outputs are shares of capacity, with a row for each interval of the period."""

    history: History
    period: Period
    panel: Panel
    unread: tuple[int, int] = (0, 0)
    """The first and the stop of some rows whose readings are left out."""

    @staticmethod
    def through(period: Period, history: History, panel: Panel) -> "Plant":
        """From the first reading, if there is one, to the end of a period."""
        first = history.span.first if history.has_target else period.first
        return Plant(history, period.between(first, period.stop), panel)

    @cached_property
    def inputs(self) -> Mapping[str, Floats]:
        return self.history.forecast_inputs(self.period)

    @cached_property
    def sun(self) -> Sun:
        return Sun.over(self.history.site, self.period)

    @cached_property
    def radiation(self) -> Floats:
        """As it was forecast."""
        return radiation_in(self.inputs, self.sun)

    @cached_property
    def sky(self) -> Sky:
        """As it was forecast, so that the forecasts' bias shows against the readings; or else as it was measured."""
        if np.isfinite(self.radiation[self.is_read]).all():
            return Sky.of(self.sun, self.inputs)
        return Sky.of(self.sun, merged(self.inputs, self.history.measured_inputs(self.period, is_of_the_sky)))

    @cached_property
    def _full_output(self) -> Floats:
        site = self.history.site
        return from_rates(site.capacity_at(self.period.starts), self.period, site)

    @cached_property
    def share(self) -> Floats:
        """What the plant gave, with gaps."""
        if not self.history.has_target:
            return np.full(len(self.period), np.nan)
        share = np.clip(self.history.target_in(self.period) / self._full_output, 0, 1)
        share[slice(*self.unread)] = np.nan
        return share

    @cached_property
    def is_read(self) -> Mask:
        """Whether the sun is up and there is a reading."""
        return self.sun.is_up & np.isfinite(self.share)

    @cached_property
    def ceiling(self) -> float:
        """Where the readings are clipped. In a dull month it is the panel's, unless they have passed that."""
        read = self.share[self.is_read]
        known = self.panel.ceiling if read.max(initial=0) < 1.05 * self.panel.ceiling else 1
        return min(ceiling_of(read), known)

    @cached_property
    def expected(self) -> Floats:
        """The panel's output before clipping, with gaps where the radiation is not known."""
        return self._output(self._by_day)

    @cached_property
    def clear(self) -> Floats:
        """The same under a clear sky."""
        return self._output(self._by_day.cleared())

    @cached_property
    def _by_day(self) -> Sky:
        return self.sky[self.sun.is_up]

    def _output(self, by_day: Sky) -> Floats:
        output = np.zeros(len(self.period))
        output[self.sun.is_up] = self.panel.unclipped(by_day.light())
        return output

    def forecast(self, period: Period, shares: Floats) -> Forecast:
        """In the target's unit, from quantiles of the share of capacity."""
        full = self._full_output[period.rows_in(self.period), None]
        return Forecast.of_quantiles(period, np.clip(shares, 0, self.ceiling) * full)
