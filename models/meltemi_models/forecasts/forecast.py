"""A forecast, and the two verbs of a method that makes one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.basics.periods import DAY, MONTH, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import unlabelled
from meltemi_models.data.history import History, WeatherBasis
from meltemi_models.data.series import Series
from meltemi_models.forecasts.experience import Experience
from meltemi_models.site import Site

# Raise it whenever a method would misread what an earlier release of it learnt. Stored versions are then refitted.
FITTED_FORMAT = 2

LEVELS = np.array([0.025, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.975])
QUANTILES = ("p2_5", "p10", "p20", "p30", "p40", "p50", "p60", "p70", "p80", "p90", "p97_5")
MEDIAN = QUANTILES.index("p50")
NORMAL: Floats = ndtri(LEVELS)
# The share of the distribution that lies nearest to each level, so that `quantiles @ MASSES` is its mean.
MASSES = np.diff([0, 0.055, *np.arange(0.15, 0.9, 0.1), 0.945, 1])
# Extras in the target's unit: the expected value without limits, and without adjustments. Gaps where none applies.
POTENTIAL, UNADJUSTED = "potential", "unadjusted"

Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True, description="Of the random choices in a fit, if it makes any")]


@dataclass(frozen=True)
class Forecast:
    """An expected value and a row of quantiles for each interval. `degraded` says that an input was missing."""

    period: Period
    value: Floats
    quantiles: Floats
    reasons: tuple[Reason, ...] = ()
    degraded: bool = False
    extras: Mapping[str, Floats] = field(default_factory=dict)
    """Other variables that the method forecasts on its way, such as a corrected wind speed."""
    explained: Series | None = None
    """What weather and calendar alone give for the last weeks, if the method can tell. Steps show against it."""
    bounds: Floats | None = None
    """The least and the most that each interval can hold, as two columns. No adjustment or draw passes them."""

    @staticmethod
    def of_quantiles(period: Period, quantiles: Floats) -> "Forecast":
        return Forecast(period, quantiles @ MASSES, quantiles)

    @staticmethod
    def of_readings(period: Period, readings: Floats) -> "Forecast":
        """For intervals that have passed, and so are certain."""
        column = readings[:, None]
        return Forecast(period, readings, np.tile(column, len(QUANTILES)), bounds=np.tile(column, 2))

    @property
    def floor(self) -> Floats:
        return np.full(len(self.value), -np.inf) if self.bounds is None else self.bounds[:, 0]

    @property
    def ceiling(self) -> Floats:
        return np.full(len(self.value), np.inf) if self.bounds is None else self.bounds[:, 1]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(reason.note for reason in self.reasons)

    def noting(self, *reasons: Reason, degraded: bool = False) -> "Forecast":
        noted = tuple(dict.fromkeys((*self.reasons, *reasons)))
        return replace(self, reasons=noted, degraded=self.degraded or degraded)

    def lacking(self, inputs: Mapping[str, Mask]) -> "Forecast":
        """Says so if an input that the method learnt from is not known for every interval."""
        gaps = {name: ~known for name, known in inputs.items() if not known.all()}
        if not gaps:
            return self
        missing = np.any(list(gaps.values()), axis=0)
        first = self.period.grid.clock.text(int(self.period.starts[missing.argmax()]))
        names = dict.fromkeys(map(unlabelled, gaps))
        source = "outlook" if self.period.grid.step.length >= YEAR else "weather forecast"
        message = f"The {source} lacks {', '.join(names)} for {missing.sum()} intervals from {first}."
        return self.noting(Reason("lacks_weather", message, f"Send a newer {source}."), degraded=True)

    def widened(self, rows: Mask, factor: float, spread: Floats | float = 0) -> "Forecast":
        """About the median, by a factor and by an added normal error."""
        median = self.quantiles[:, [MEDIAN]]
        wider = median + np.sign(NORMAL) * np.hypot(factor * (self.quantiles - median), np.outer(spread, NORMAL))
        return self.with_quantiles(np.where(rows[:, None], wider, self.quantiles))

    def with_quantiles(self, quantiles: Floats) -> "Forecast":
        """The expected value moves with them."""
        value = self.value + (quantiles - self.quantiles) @ MASSES
        changed = (quantiles != self.quantiles).any(axis=1)
        return replace(
            self, value=np.where(changed, value.clip(quantiles[:, 0], quantiles[:, -1]), value), quantiles=quantiles
        )

    def times(self, factors: Floats) -> "Forecast":
        """Each interval by a positive factor, as for another unit."""
        extras = {name: own * factors if name in (POTENTIAL, UNADJUSTED) else own for name, own in self.extras.items()}
        column = factors[:, None]
        bounds = None if self.bounds is None else self.bounds * column
        return replace(
            self, value=self.value * factors, quantiles=self.quantiles * column, extras=extras, bounds=bounds
        )

    def during(self, period: Period) -> "Forecast":
        rows = period.rows_in(self.period)
        extras = {name: values[rows] for name, values in self.extras.items()}
        bounds = None if self.bounds is None else self.bounds[rows]
        return replace(
            self, period=period, value=self.value[rows], quantiles=self.quantiles[rows], extras=extras, bounds=bounds
        )

    def after(self, earlier: "Forecast") -> "Forecast":
        """Joined to a forecast that ends where this one starts."""
        names = {**self.extras, **earlier.extras}
        floor, ceiling = np.append(earlier.floor, self.floor), np.append(earlier.ceiling, self.ceiling)
        return replace(
            self,
            period=self.period.between(earlier.period.first, earlier.period.stop + len(self.period)),
            value=np.concatenate([earlier.value, self.value]),
            quantiles=np.concatenate([earlier.quantiles, self.quantiles]),
            extras={name: np.append(earlier.extra(name), self.extra(name)) for name in names},
            bounds=np.column_stack([floor, ceiling]),
        )

    def extra(self, name: str) -> Floats:
        """With gaps where it has none."""
        return self.extras.get(name, np.full(len(self.value), np.nan))


def min_history(site: Site) -> int:
    """The seconds of history that most methods need."""
    if site.step >= MONTH:
        return max(2 * YEAR, 5 * site.step) - 5 * DAY
    return 10 * DAY if site.step < DAY else max(20 * DAY, 10 * site.step)


class Method(ABC):
    """A dataclass whose fields are its parameters. What it learns is set by `fit`, and `predict` changes none of it."""

    weather: WeatherBasis = "none"
    """What its inputs were in training."""
    experience: Experience | None = None
    """Set by `training`, for the checks that surround every method."""

    @abstractmethod
    def fit(self, history: History) -> Self: ...

    @abstractmethod
    def predict(self, history: History, period: Period) -> Forecast:
        """The period starts after the last usable reading."""

    def looks_back_to(self, site: Site, latest: int) -> int:
        """The earliest data that `predict` needs, given the time of the latest reading."""
        return latest - max(35 * DAY, 100 * site.step)

    def unsuited(self, site: Site) -> str | None:
        """Why it cannot serve an asset with these settings, as the rest of a sentence that starts with its name."""
        return None

    def min_history(self, site: Site) -> int:
        """The seconds of history that training needs."""
        return min_history(site)

    def details(self) -> dict[str, Any]:
        """What the fit learnt, as JSON."""
        return {}

    def takes(self, site: Site, name: str) -> bool:
        """Whether a fit would learn from this input, given enough of it."""
        return False

    def uses(self, name: str) -> bool:
        """Whether the forecast depends on this variable."""
        return False

    def anticipates(self, name: str) -> bool:
        """Whether it depends on the variable's coming values too, so that a scenario of them can change it."""
        return self.uses(name)
