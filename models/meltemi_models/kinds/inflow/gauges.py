"""Gauges upstream, whose flow or stage tells of water that is on its way."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, known_length, spread
from meltemi_models.basics.periods import HOUR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import unlabelled, variable
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Forecast

MIN_KNOWN_SHARE = 0.25


def is_gauge(name: str) -> bool:
    return variable(name).quantity.name in ("streamflow", "river_stage")


def _evened(name: str, values: Floats) -> Floats:
    """A stage already goes with about the root of the flow."""
    return np.sqrt(values) if variable(name).quantity.name == "streamflow" else values


@dataclass(frozen=True)
class Gauges:
    """The offset and the factor that give each the mean and the spread of the river's own root flow."""

    scales: dict[str, tuple[float, float]]

    @staticmethod
    def of(history: History, period: Period) -> "Gauges":
        flow = np.abs(history.target_in(period))
        roots, scales = np.sqrt(flow / (np.nanmean(flow) + 1e-12)), {}
        for name, values in history.measured_inputs(period, is_gauge).items():
            both = np.isfinite(values + roots)
            if both.sum() >= MIN_KNOWN_SHARE * np.isfinite(roots).sum():
                own = _evened(name, values[both])
                factor = float(roots[both].std()) / spread(own)
                scales[name] = float(roots[both].mean() - factor * own.mean()), factor
        return Gauges(scales)

    def levels(self, history: History, period: Period) -> Floats:
        """[step, gauge], with gaps."""
        levels = np.empty((len(period), len(self.scales)))
        for n, (name, (offset, factor)) in enumerate(self.scales.items()):
            levels[:, n] = offset + factor * _evened(name, history.measured(name, period))
        return levels

    def checked(self, forecast: Forecast, history: History) -> Forecast:
        """Degraded if a gauge has fallen silent."""
        span = history.span
        lately = span.between(span.stop - max(3 * HOUR // history.site.step, 2), span.stop)
        for name in self.scales:
            if not known_length(history.measured(name, lately)):
                message = f"An upstream gauge has no recent {unlabelled(name)}, and is taken not to have changed."
                forecast = forecast.noting(Reason("stale_readings", message, "Check its feed."), degraded=True)
        return forecast
