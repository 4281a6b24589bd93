"""Load by two stacked self-organising maps, by the hour or by the month."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.methods.load.by_day import BySlot, Features
from meltemi_models.methods.load.by_year import ByYear, Years
from meltemi_models.methods.load.origin_view import OriginView
from meltemi_models.site import Site

if TYPE_CHECKING:
    from meltemi_models.learners.som import HierarchicalSom

Side = Annotated[int, Field(ge=2, le=24, strict=True, description="The units along a side of the map")]


@dataclass
class SelfOrganisingMaps(Calibrated):
    """From load now, a step, a day, a week and eight days before, and the hour as a sine and a cosine.

    For a step of a week or more the year takes the place of the day and the week.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    lower: Side = 10
    upper: Side = 6
    memory: Annotated[float, Field(ge=0, le=0.9, strict=True, description="What a map keeps of the step before")] = 0.3

    def unsuited(self, site: Site) -> str | None:
        return "needs a step of less than a year" if site.step >= YEAR else None

    def min_history(self, site: Site) -> int:
        return self._form(site).min_history(site)

    def learn(self, history: History) -> None:
        from meltemi_models.learners.som import HierarchicalSom

        self.form = self._form(history.site)
        self.form.maps = HierarchicalSom(
            self.lower, self.upper, memory=self.memory, penalty=0.1, random_state=self.seed
        )
        self.form.learn(history)

    def estimate(self, history: History, period: Period) -> Estimate:
        return self.form.estimate(history, period)

    def looks_back_to(self, site: Site, latest: int) -> int:
        return self.form.looks_back_to(site, latest)

    def learnt(self) -> dict[str, Any]:
        return self.form.maps.details([])

    def _form(self, site: Site) -> "_Hourly | _Monthly":
        return _Hourly(self.seed) if site.step <= DAY else _Monthly(self.seed)


class _Hourly(BySlot):
    maps: "HierarchicalSom"
    weather_seen = None

    def inputs(self, view: OriginView) -> Features:
        nearness, week = view.nearness(12), view.last(7)
        return {
            "load_now": view.departure_at(view.origins) * nearness,
            "step_before": view.departure_at(view.origins - 1) * nearness,
            "last_day": view.departure_at(view.last(1)),
            "last_week": view.departure_at(week),
            "eight_days": view.departure_at(week - view.table.slots),
            "hour_sine": np.sin(view.hour_angle),
            "hour_cosine": np.cos(view.hour_angle),
        }

    def make_learner(self) -> "HierarchicalSom":
        return self.maps


class _Monthly(ByYear):
    maps: "HierarchicalSom"

    def learn_years(self, years: Years) -> None:
        self.maps.fit(self._sequences(years), years.at(years.rows) - years.at(years.last_alike))

    def ahead(self, years: Years) -> Floats:
        return years.at(years.last_alike) + self.maps.predict(self._sequences(years))

    def _sequences(self, years: Years) -> Floats:
        """Each load is taken as its growth over a year."""
        columns = []
        for back in reversed(range(self.maps.steps)):
            step = replace(years, origins=years.origins - back, rows=years.rows - back)
            lags = (step.origins, step.origins - 1, step.last_alike, step.last_alike - 1)
            columns += [step.at(rows) - step.at(rows - step.season) for rows in lags]
            columns += [np.sin(step.angle), np.cos(step.angle), (step.rows - step.last_alike) / step.season]
        return np.column_stack(columns)
