"""What the published methods for weekly and monthly load share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, mean_of_known
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.features.drivers import known_inputs, scaled
from meltemi_models.kinds.load.growth import damped, settled, yearly_growth
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.site import Site

YEARS_SEEN, YEARS_LEARNT, TRAINING_PAIRS = 8, 40, 1200


@dataclass(frozen=True)
class Years:
    """Log load, if it is positive, and pairs of rows in it: the last that is known, and one to forecast."""

    load: Floats
    season: int
    first: int
    origins: Ints
    rows: Ints
    temperature_anomaly: Floats
    """For every row, the temperature above the normal of its time of year, or 0."""

    def within(self, rows: Ints) -> Ints:
        """A row before the first becomes the earliest at its time of year."""
        return np.where(rows < 0, rows % self.season, rows)

    def at(self, rows: Ints) -> Floats:
        return self.load[self.within(rows)]

    @property
    def last_alike(self) -> Ints:
        """The latest known rows at the same time of year."""
        return np.asarray(self.rows + self.season * ((self.origins - self.rows) // self.season))

    def level(self, rows: Ints) -> Floats:
        """The mean of the year that ends with each row."""
        return np.asarray(self.at(rows[:, None] - np.arange(self.season)).mean(axis=1))

    @property
    def angle(self) -> Floats:
        return 2 * np.pi * ((self.first + self.rows) % self.season) / self.season


@dataclass
class ByYear(Calibrated):
    """Forecasts each lead of up to two years directly, and repeats the second year with a damped growth."""

    takes_temperature = False

    @abstractmethod
    def learn_years(self, years: Years) -> None: ...

    @abstractmethod
    def ahead(self, years: Years) -> Floats: ...

    def unsuited(self, site: Site) -> str | None:
        suited = DAY < site.step < YEAR
        return None if suited else f"needs a step from a week to six months, and this asset's is {site.resolution}"

    def min_history(self, site: Site) -> int:
        return 2 * YEAR - 5 * DAY

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - YEARS_SEEN * YEAR

    def uses(self, name: str) -> bool:
        return name in self.normals

    def learn(self, history: History) -> None:
        span, season = settled(history), round(YEAR / history.site.step)
        span = span.between(max(span.first, span.stop - YEARS_LEARNT * season), span.stop)
        self.logarithmic, known = bool(np.nanmin(history.target) > 0), np.isfinite(history.target_in(span))
        pairs = np.array([(row - lead, row) for row in np.flatnonzero(known) for lead in range(1, 2 * season + 1)])
        pairs = pairs[pairs[:, 0] >= season - 1]
        if len(pairs) < 3:
            raise NotEnoughHistoryError("this method needs more than a year of readings")
        origins, rows = pairs[np.sort(np.random.default_rng(self.seed).permutation(len(pairs))[:TRAINING_PAIRS])].T
        self.normals = {
            name: mean_of_known(_by_year(values, span.first, season))
            for name, values in known_inputs(history, span).items()
            if self.takes_temperature
            and variable(name).quantity.name == "temperature"
            and np.isfinite(values).sum() >= 2 * season
        }
        self.weather = "measured" if self.normals else "none"
        anomaly = np.nan_to_num(self._temperature_anomaly(history, span))
        self.learn_years(Years(self._load(history, span, season), season, span.first, origins, rows, anomaly))

    def estimate(self, history: History, period: Period) -> Estimate:
        span, season = settled(history), round(YEAR / history.site.step)
        whole = span.between(min(span.first, span.stop - season), period.stop)
        load = self._load(history, whole.between(whole.first, span.stop), season)
        anomaly = self._temperature_anomaly(history, whole)
        rows, growth = np.arange(len(load), min(len(load) + 2 * season, len(whole))), yearly_growth(load, season)[-1:]
        years = Years(load, season, whole.first, np.full_like(rows, len(load) - 1), rows, np.nan_to_num(anomaly))
        load = np.append(load, self.ahead(years))
        further, place = np.divmod(np.arange(len(whole) - len(load)), season)
        load = np.append(load, load[-season:][place] + damped(growth, further + 1, logarithmic=self.logarithmic))
        load, known = load[period.rows_in(whole)], np.isfinite(anomaly[period.rows_in(whole)])
        return Estimate(
            np.exp(load) if self.logarithmic else load,
            {"temperature": known} if self.normals else {},
            foreseeable=False,
        )

    def _load(self, history: History, span: Period, season: int) -> Floats:
        """A gap takes the load of the years on either side or, failing that, of the rows."""
        load = history.target_in(span)
        if self.logarithmic:
            load = np.log(np.maximum(load, max(float(np.nanmax(load)), 1e-9) / 1000))
        filled = np.column_stack([interpolate_gaps(each) for each in _by_year(load, 0, season).T]).ravel()
        return interpolate_gaps(coalesce(load, filled[: len(load)]))

    def _temperature_anomaly(self, history: History, period: Period) -> Floats:
        """A gap where it is not known, unless a scenario scales the normal temperature there."""
        known, missing = known_inputs(history, period) if self.normals else {}, np.full(len(period), np.nan)
        anomalies = [missing]
        for name, normals in self.normals.items():
            normal, given = normals[period.numbers % len(normals)], known.get(name, missing)
            given = coalesce(given, normal) if name in history.scales else given
            anomalies.append(scaled(history, period, name, given) - normal)
        return mean_of_known(np.array(anomalies))


def _by_year(values: Floats, first: int, season: int) -> Floats:
    """[year, time of year], for values that start at interval number `first`."""
    return np.pad(values, (first % season, -(first + len(values)) % season), constant_values=np.nan).reshape(-1, season)
