"""Load as a regression on the calendar and temperature, with seasonal ARMA errors."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats, interpolate_gaps, mean_of_known, spread
from meltemi_models.basics.reporting import rounded
from meltemi_models.features.filters import ewma
from meltemi_models.methods.load.by_day import ByDay
from meltemi_models.methods.load.origin_view import OriginView

Order = Annotated[int, Field(ge=0, le=3, strict=True, description="The number of such terms")]
SeasonalOrder = Annotated[int, Field(ge=0, le=1, strict=True, description="The number of such terms a season apart")]
ESTIMATION_ROWS, HALF_LIFE_DAYS = 1000, 365


@dataclass
class Arma(ByDay):
    """Each slot has its own regression on the weekday and on degrees of heating and cooling.

    What that leaves, less its mean on such days over the last three weeks, is a seasonal ARMA process. Its season is
    a day, or a week for a step of eight hours or more. Its terms are estimated by statsmodels' exact likelihood, on
    the latest 1,000 slots.

        phi(B) Phi(B ** season) (load[t] - regression[t]) = theta(B) Theta(B ** season) noise[t]

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    autoregressive: Order = 2
    moving_average: Order = 1
    seasonal_autoregressive: SeasonalOrder = 1
    seasonal_moving_average: SeasonalOrder = 1

    reach = 4000

    def learn_days(self, view: OriginView) -> None:
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        table = view.table
        self.knots = np.quantile(table.temperature, [0.2, 0.5, 0.8, 0.95])
        columns = self._columns(view)
        weights = np.isfinite(table.load) * 0.5 ** (np.arange(len(table.load))[::-1, None] / HALF_LIFE_DAYS)
        self.level = interpolate_gaps(mean_of_known(table.load))
        gram = np.einsum("dsi,dsj->sij", columns * weights[..., None], columns) + 0.3 * np.eye(columns.shape[-1])
        products = np.einsum("dsi,ds->si", columns, weights * np.nan_to_num(table.load - self.level))
        self.slopes = np.linalg.solve(gram, products[..., None])[..., 0]

        errors = (table.load - self._expected(view)).ravel()[-ESTIMATION_ROWS:]
        season = table.slots if table.slots > 3 else 7 * table.slots
        self.ar = self.ma = np.ones(1)
        orders = (self.autoregressive, 0, self.moving_average)
        seasonal_orders = (self.seasonal_autoregressive, 0, self.seasonal_moving_average, season)
        if any((*orders, *seasonal_orders[:-1])) and np.nanstd(errors) > 1e-9 * np.abs(self.level).max():
            model = SARIMAX(
                (errors - np.nanmean(errors)) / spread(errors), None, orders, seasonal_orders, concentrate_scale=True
            )
            # It warns when it replaces its starting values or stops early, and what it has by then is stable.
            with warnings.catch_warnings(action="ignore"):
                fitted = model.fit(maxiter=15, disp=False, cov_type="none", low_memory=True)
            self.ar, self.ma = fitted.polynomial_reduced_ar, fitted.polynomial_reduced_ma

    def profiles(self, view: OriginView) -> Floats:
        from scipy.signal import lfilter  # slow to import

        expected, stop = self._expected(view).ravel(), int(view.anchors[0, 0]) + 1
        errors = (view.table.load.ravel() - expected)[:stop]
        shocks = lfilter(self.ar, self.ma, np.nan_to_num(interpolate_gaps(errors, 3)))
        path = lfilter(self.ma, self.ar, np.pad(shocks, (0, len(expected) - stop)))
        return np.asarray((expected + path)[view.cells])

    def learnt(self) -> dict[str, Any]:
        terms = {"autoregressive": -self.ar, "moving_average": self.ma}
        return {
            name: {str(lag): rounded(each[lag]) for lag in np.flatnonzero(each)[1:]} for name, each in terms.items()
        }

    def _expected(self, view: OriginView) -> Floats:
        """For the whole table: the regression, and what it had usually left over by the day before."""
        table, days = view.table, np.arange(len(view.table.load))
        regression = self.level + np.einsum("dsi,si->ds", self._columns(view), self.slopes)
        origins = np.minimum(days * table.slots - 1, view.anchors.max())
        return np.asarray(regression + OriginView.of(replace(table, load=table.load - regression), days, origins).usual)

    def _columns(self, view: OriginView) -> Floats:
        """[day, slot, column], for the whole table. The larger a column's scale, the less the ridge holds it back."""
        table, days = view.table, np.arange(len(view.table.load))
        felt = ewma(table.temperature.ravel(), table.slots / 2).reshape(table.load.shape)
        degrees = [np.abs(each[..., None] - self.knots) - 1 for each in (table.temperature, felt)]
        weekdays = OriginView.of(table, days, days).weekdays[:, None].repeat(table.slots, axis=1)
        return np.dstack([10 * np.ones_like(table.load), 3 * weekdays, *(each / 3 for each in degrees)])
