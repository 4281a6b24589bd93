"""What the published methods for steps of up to a day share: the table, the training rows and the roll forward."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, mean_of_known
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History
from meltemi_models.features.calendar import Calendar
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.weather import WeatherGroups, group_of, learnable_groups
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.methods.load.origin_view import USUAL_DAYS, DayTable, OriginView
from meltemi_models.site import Site

if TYPE_CHECKING:
    from meltemi_models.learners.standardised import Standardised

Features = dict[str, Floats]
TrainingDays = Annotated[int, Field(ge=14, le=3650, strict=True, description="How many of the latest days to learn")]
MIN_DAYS, TRAINING_VIEWS, ROLLED_DAYS = 3, 1500, 16


@dataclass
class ByDay(Calibrated):
    """Forecasts whole days, as departures from the usual load: the mean on days of that type over three weeks.

    It is trained from origins at every time of day, and a lag means the latest such load that the origin knew. So one
    fit serves any gate and delay. Past its `reach` it is fed its own answers, and past 16 days the usual load.
    Steps under an hour are drawn through the hours, with their recent pattern within the hour.
    """

    training_days: TrainingDays = 1095

    reach: ClassVar[int] = 2
    """The days that one origin forecasts, counting the one under way."""
    weather_seen: ClassVar[str | None] = "temperature"
    """How the names of the weather that it takes begin."""

    @abstractmethod
    def learn_days(self, view: OriginView) -> None: ...

    @abstractmethod
    def profiles(self, view: OriginView) -> Floats: ...

    @property
    def days_seen(self) -> int:
        return USUAL_DAYS + 4

    def unsuited(self, site: Site) -> str | None:
        return f"needs a step of a day or less, and this asset's is {site.resolution}" if site.step > DAY else None

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - (self.days_seen + 2) * DAY

    def uses(self, name: str) -> bool:
        return name in self.groups.normals.get(group_of(name), ())

    def lack(self) -> str | None:
        return None if self.weather_seen is None or self.groups.normals else self.weather_seen or "weather"

    def learn(self, history: History) -> None:
        first, last = (history.span.wall[[0, -1]] // DAY).tolist()
        days = Days.of(history, max(first, last - self.training_days - USUAL_DAYS), last + 1)
        self.groups = WeatherGroups.of(days, self._chosen_weather(history, days))
        self.weather = days.basis if self.groups.normals else "none"
        self.extremes = float(np.nanmin(days.load)), float(np.nanmax(days.load))
        self.learn_days(self._training_view(self._table(history.site, days, self.groups.transform(days))))

    def estimate(self, history: History, period: Period) -> Estimate:
        site, today = history.site, int(history.span.wall[-1]) // DAY
        days = Days.of(history, today - self.days_seen, max(int(period.wall[-1]) // DAY, today) + 1)
        weather = self.groups.transform(days)
        table, cells = self._table(site, days, weather), days.cells_of(period)
        parts = days.slots // table.slots
        load = self._rolled(table, anchor=(int(days.cells_of(history.span)[-1]) + 1) // parts - 1)
        if parts > 1:
            within_hours = mean_of_known(days.load - _refined(table.load, parts))
            load = _refined(load, parts) + np.nan_to_num(within_hours)
        return Estimate(load.take(cells), {group: np.isfinite(values.take(cells)) for group, values in weather.items()})

    def _chosen_weather(self, history: History, days: Days) -> frozenset[str]:
        return learnable_groups(days, history.runs.names, () if self.weather_seen is None else self.weather_seen)

    def _table(self, site: Site, days: Days, departures: dict[str, Floats]) -> DayTable:
        """Missing weather is taken to be as it lately was at that hour."""
        weather = {}
        for group, values in departures.items():
            hourly, normal = _hourly(values), np.mean(list(self.groups.normals[group].values()))
            weather[group] = normal + np.nan_to_num(coalesce(hourly, ewma(hourly, 5)))
        load, calendar = _hourly(days.load), Calendar.of(days.first, days.stop + 1, site.country, site.subdivision)
        temperatures = [values for group, values in weather.items() if group.startswith("temperature")]
        return DayTable(load, weather, np.mean(temperatures or [np.zeros_like(load)], axis=0), calendar)

    def _training_view(self, table: DayTable) -> OriginView:
        """Days in order, each seen from several random origins that have a reading."""
        random, known = np.random.default_rng(self.seed), np.isfinite(table.load)
        days = np.flatnonzero(known.mean(axis=1) >= 0.5)
        # The first days have too few before them to show what is usual.
        days = days[int(np.clip(len(days) // 4, 2, USUAL_DAYS)) :]
        if len(days) < MIN_DAYS:
            raise NotEnoughHistoryError(f"this method needs {MIN_DAYS + 2} days that have most of their readings")
        days = np.repeat(days, int(np.clip(round(TRAINING_VIEWS / len(days)), 1, 12)))
        origin_days = days - self._days_ahead(len(days), random)
        wanted = origin_days * table.slots + random.integers(table.slots, size=len(days))
        readings = np.flatnonzero(known)
        return OriginView.of(table, days, readings[np.maximum(readings.searchsorted(wanted) - 1, 0)])

    def _days_ahead(self, count: int, random: np.random.Generator) -> Ints:
        """Tomorrow is drawn most, and each doubling of the lead about as often as the last."""
        chances = 1 / np.maximum(np.arange(self.reach), 1) * np.where(np.arange(self.reach), 1, 0.6)
        return random.choice(self.reach, count, p=chances / chances.sum())

    def _rolled(self, table: DayTable, anchor: int) -> Floats:
        """The table's load, continued to its end. Fed its own answers a learner can run away, so they are bounded."""
        seen = np.append(self.extremes, table.load)
        low, high = np.nanmin(seen), np.nanmax(seen)
        low, high = low - min((high - low) / 2, low / 2 if low > 0 else np.inf), high + (high - low) / 2
        load, today = table.load.copy(), (anchor + 1) // table.slots
        days, origin = np.arange(today, len(load))[:, None], anchor
        rolled = max(ROLLED_DAYS, self.reach)
        for part in filter(len, np.split(days, range(self.reach, rolled + 1, self.reach))):
            origins = np.full_like(part, origin) if part[0, 0] < today + rolled else part * table.slots - 1
            view = OriginView(table, part, origins, np.full_like(part, anchor), load)
            ahead = view.cells > anchor
            load.flat[view.cells[ahead]], origin = np.clip(self.profiles(view)[ahead], low, high), int(view.cells.max())
        return interpolate_gaps(load.ravel()).reshape(load.shape)


def _hourly(values: Floats) -> Floats:
    return mean_of_known(values.astype(float).reshape(len(values), min(values.shape[1], 24), -1), axis=2)


def _refined(hourly: Floats, parts: int) -> Floats:
    middles = (np.arange(hourly.size * parts) + 0.5) / parts - 0.5
    return np.asarray(np.interp(middles, np.arange(hourly.size), hourly.ravel())).reshape(len(hourly), -1)


@dataclass
class BySlot(ByDay):
    """A choice of inputs and a learner, which forecasts one slot at a time."""

    max_rows: ClassVar[int] = 8000

    @abstractmethod
    def inputs(self, view: OriginView) -> Features: ...

    @abstractmethod
    def make_learner(self) -> "Standardised": ...

    def reference(self, view: OriginView, inputs: Features) -> Floats:
        """What the learner's answer is added to."""
        return view.usual

    def learn_days(self, view: OriginView) -> None:
        self.model = self.make_learner()
        rows, inputs = self._rows(view)
        target = (view.actual - self.reference(view, inputs)).ravel()
        usable = np.flatnonzero(np.isfinite(target) & (view.cells > view.origins).ravel())
        chosen = np.sort(np.random.default_rng(self.seed).permutation(usable)[: self.max_rows])
        self.names = list(inputs)
        self.model.fit(rows[chosen], target[chosen])

    def profiles(self, view: OriginView) -> Floats:
        rows, inputs = self._rows(view)
        return self.reference(view, inputs) + self.model.predict(rows).reshape(view.cells.shape)

    def learnt(self) -> dict[str, Any]:
        return {"learner_inputs": self.names} | self.model.details(self.names)

    def _rows(self, view: OriginView) -> tuple[Floats, Features]:
        """A learner with a memory also gets the inputs of the slots before."""
        steps = [self.inputs(view.earlier(back)) for back in reversed(range(getattr(self.model, "steps", 1)))]
        columns = [np.broadcast_to(values, view.cells.shape).ravel() for step in steps for values in step.values()]
        return np.array(columns).T, steps[-1]
