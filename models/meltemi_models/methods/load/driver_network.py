"""Yearly load from the growth of its drivers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meltemi_models.basics.arrays import Floats, interpolate_gaps, spread
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import LATEST, YEAR, Period
from meltemi_models.basics.reporting import rounded
from meltemi_models.data.history import History
from meltemi_models.data.series import NO_SERIES
from meltemi_models.features.drivers import known_inputs, scaled
from meltemi_models.kinds.load.growth import settled
from meltemi_models.learners.settings import Units
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.site import Site

MIN_CHANGES, TREND_YEARS = 3, 10


@dataclass
class DriverNetwork(Calibrated):
    """Each year's growth of load from the growth of the asset's `inputs`, such as output, population and price.

    A network flattens outside the few years that it has seen, which is where scenarios go. So constant elasticities
    carry the answer, and a network with Bayesian regularisation learns what they leave. Between the years that are
    given a driver grows evenly, and after the last as it did over the ten before. A series that is not always
    positive enters by its differences.

        growth(load) = constant + sum(elasticity[driver] * growth(driver)) + network(growths)

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 2

    def unsuited(self, site: Site) -> str | None:
        if site.step < YEAR:
            return f"needs a yearly step, and this asset's is {site.resolution}"
        return None if site.inputs else "needs drivers: name them in the asset's `inputs`, and send their readings"

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - 2 * TREND_YEARS * YEAR

    def uses(self, name: str) -> bool:
        return name in self.drivers

    def lack(self) -> str | None:
        return ", ".join(self.unknown) or None

    def learn(self, history: History) -> None:
        from sklearn.linear_model import BayesianRidge

        from meltemi_models.learners.network import Network

        site, span = history.site, settled(history)
        known = known_inputs(history, span)
        self.drivers = [name for name in site.inputs if name in known and np.isfinite(known[name]).sum() > MIN_CHANGES]
        self.unknown = [name for name in site.inputs if name not in self.drivers]
        series = {name: known[name] for name in self.drivers} | {site.target: history.target_in(span)}
        self.positive = {name: bool(np.nanmin(values) > 0) for name, values in series.items()}
        self.weather = "measured" if self.drivers else "none"
        # A difference is taken in tens of its series' spread, which makes it about as large as a rate of growth.
        self.units = {name: 1.0 if self.positive[name] else 10 * spread(values) for name, values in series.items()}
        growth = np.diff([_between(self._transform(name, values)) for name, values in series.items()]).T
        growth = growth[np.isfinite(growth).all(axis=1)]
        if len(growth) < MIN_CHANGES:
            raise NotEnoughHistoryError(f"this method needs {MIN_CHANGES + 1} years with the load and every driver")
        self.usual_growth = dict(zip(series, growth[-TREND_YEARS:].mean(axis=0), strict=True))
        inputs, target = _with_constant(growth[:, :-1]), growth[:, -1]
        self.line = BayesianRidge().fit(inputs, target)
        self.network = Network((self.hidden,), trainer="bayesian", penalty=1, random_state=self.seed)
        self.network.fit(inputs, target - self.line.predict(inputs))

    def estimate(self, history: History, period: Period) -> Estimate:
        span, target = history.span, history.site.target
        self._check_scenario(history)
        # To the last year that can be given, since a driver grows towards it.
        whole = span.between(span.first, max(period.stop, span.grid.number(LATEST - YEAR)))
        known, paths, given = known_inputs(history, whole), np.empty((len(self.drivers), len(whole))), {}
        for n, name in enumerate(self.drivers):
            values = known.get(name, np.full(len(whole), np.nan))
            path = _between(self._transform(name, np.where(self.positive[name] & (values <= 0), np.nan, values)))
            given[name] = np.isfinite(path[period.rows_in(whole)])
            values = self._inverse_transform(name, _continued(path, self.usual_growth[name]))
            paths[n] = self._transform(name, scaled(history, whole, name, values))
        inputs = _with_constant(np.diff(paths).T[len(span) - 1 : period.stop - span.first - 1])
        growth = np.cumsum(self.line.predict(inputs) + self.network.predict(inputs))[-len(period) :]
        return Estimate(self._inverse_transform(target, self._transform(target, history.target[-1:]) + growth), given)

    def _check_scenario(self, history: History) -> None:
        for name in filter(self.positive.get, self.drivers):
            if history.scales.get(name) == 0 or (history.scenario_values.get(name, NO_SERIES).values <= 0).any():
                raise BadRequestError(f"scenario.{name}", "must stay above zero: the model knows it by its growth")

    def learnt(self) -> dict[str, Any]:
        return {
            "elasticities": dict(zip(self.drivers, rounded(self.line.coef_[:-1]), strict=True)),
            "percent_growth_without_drivers": rounded(self.line.intercept_),
            "network": self.network.details([]),
        }

    def _transform(self, name: str, values: Floats) -> Floats:
        """On a scale whose differences are percentages."""
        return 100 * (np.log(np.maximum(values, 1e-12)) if self.positive[name] else values / self.units[name])

    def _inverse_transform(self, name: str, path: Floats) -> Floats:
        return np.exp(path / 100) if self.positive[name] else path / 100 * self.units[name]


def _with_constant(growth: Floats) -> Floats:
    """So that the learners have a column even if no driver has readings."""
    return np.pad(growth, ((0, 0), (0, 1)))


def _between(values: Floats) -> Floats:
    """Bridged from the first known value to the last."""
    known = np.isfinite(values)
    return np.where(
        np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1], interpolate_gaps(values), np.nan
    )


def _continued(path: Floats, usual_growth: float) -> Floats:
    """On at the growth of its last years or, if it shows none, at the usual."""
    known, rows = np.flatnonzero(np.isfinite(path)), np.arange(len(path))
    if not len(known):
        return usual_growth * rows
    growth = np.diff(path[known[-TREND_YEARS - 1 :]]).mean() if len(known) > 1 else usual_growth
    return np.asarray(interpolate_gaps(path) + growth * (rows - rows.clip(known[0], known[-1])))
