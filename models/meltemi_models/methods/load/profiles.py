"""Networks that answer with a whole day's load at once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats, Ints, interpolate_gaps, mean_by
from meltemi_models.basics.reporting import rounded
from meltemi_models.learners.settings import TrainerChoice, Units
from meltemi_models.methods.load.by_day import ByDay
from meltemi_models.methods.load.origin_view import OriginView, day_mean

if TYPE_CHECKING:
    from meltemi_models.learners.network import Network

WideTrainer = Annotated[
    Literal["momentum", "gdx", "rprop"],
    Field(description="These networks have too many weights for the other trainers"),
]
DAY_TYPES = ("working", "day_off", "before_day_off", "after_day_off", "any")
RULES = ("none", "holiday", "bridge_day", "before_holiday", "after_holiday", "year_end")
MIN_DAYS_OF_A_TYPE = 8


def _trained(inputs: Floats, departures: Floats, hidden: int, **settings: Any) -> "Network":
    from meltemi_models.learners.network import Network

    network = Network((hidden,), **settings)
    return network.fit(inputs, np.array([interpolate_gaps(day) for day in departures]))


@dataclass
class DayTypeNetwork(ByDay):
    """A 3-4-24 network for each type of day, from two mean temperatures and the energy of the last such day.

    Holidays alone are too few to learn from, so the types are working days, days off, and the days before and after
    any day off. A type that is still too rare takes a network of all days. The last day is the last 24 hours known.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 4
    trainer: TrainerChoice = "rprop"

    def learn_days(self, view: OriginView) -> None:
        inputs, departures, types = self._inputs(view), view.actual - view.usual, self._types(view)[view.days[:, 0]]
        chosen = {name: types == n for n, name in enumerate(DAY_TYPES[:-1])}
        chosen = {name: rows for name, rows in chosen.items() if len(set(view.days[rows, 0])) >= MIN_DAYS_OF_A_TYPE}
        if len(chosen) < len(DAY_TYPES) - 1:
            chosen["any"] = np.ones(len(types), bool)
        self.networks = {
            name: _trained(
                inputs[rows], departures[rows], self.hidden, trainer=self.trainer, penalty=3, random_state=self.seed
            )
            for name, rows in chosen.items()
        }

    def profiles(self, view: OriginView) -> Floats:
        inputs, types, load = self._inputs(view), self._types(view)[view.days[:, 0]], view.usual.copy()
        for n in np.unique(types):
            load[types == n] += (self.networks.get(DAY_TYPES[n]) or self.networks["any"]).predict(inputs[types == n])
        return load

    def learnt(self) -> dict[str, Any]:
        return {"networks": {name: network.details([]) for name, network in self.networks.items()}}

    def _types(self, view: OriginView) -> Ints:
        """Each day's place in `DAY_TYPES`."""
        off = view.table.calendar.off
        return np.select([off, np.roll(off, -1), np.roll(off, 1)], [1, 2, 3])

    def _inputs(self, view: OriginView) -> Floats:
        types, slots = self._types(view), view.table.slots
        ended = np.maximum((view.origins + 1) // slots - 1 - np.arange(14), 0)
        last_alike = np.take_along_axis(ended, (types[ended] == types[view.days]).argmax(axis=1)[:, None], axis=1)
        energy = view.departure_at(last_alike * slots + np.arange(slots))
        temperatures = view.temperature_at(view.last(1)), view.temperature_at(view.cells)
        return np.hstack([day_mean(values) for values in (energy, *temperatures)])


@dataclass
class TwinNetwork(ByDay):
    """Two networks on the last day's loads and temperatures, the forecast temperatures and the weekday.

    One answers with the load, and one with its change from the last day. They are mixed in inverse proportion to
    their squared errors on held-back days. The last day is the last 24 hours known.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 16
    trainer: WideTrainer = "rprop"

    def learn_days(self, view: OriginView) -> None:
        inputs, settings = self._inputs(view), {"trainer": self.trainer, "penalty": 20, "random_state": self.seed}
        self.networks = [_trained(inputs, view.actual - each, self.hidden, **settings) for each in self._starts(view)]
        trust = 1 / (np.array([network.error_ for network in self.networks]) ** 2 + 1e-12)
        self.shares = trust / trust.sum()

    def profiles(self, view: OriginView) -> Floats:
        inputs = self._inputs(view)
        answers = [start + net.predict(inputs) for start, net in zip(self._starts(view), self.networks, strict=True)]
        return np.asarray(np.average(answers, axis=0, weights=self.shares))

    def learnt(self) -> dict[str, Any]:
        return {
            name: {"share": rounded(share)} | network.details([])
            for name, share, network in zip(("level", "change"), self.shares, self.networks, strict=True)
        }

    def _starts(self, view: OriginView) -> tuple[Floats, Floats]:
        return view.usual, view.usual + view.departure_at(view.last(1))

    def _inputs(self, view: OriginView) -> Floats:
        temperatures = view.temperature_at(view.last(1)), view.temperature_at(view.cells)
        return np.hstack([view.departure_at(view.last(1)), *temperatures, view.weekdays])


@dataclass
class MultiDayNetwork(ByDay):
    """The last two days' profiles and the weekday give a profile up to 45 days ahead, without weather.

    One network serves every lead, and the profiles fade with it. Rules then move holidays and the days around them
    by what the network missed on such days.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 8
    trainer: WideTrainer = "rprop"

    reach = 47
    weather_seen = None

    def learn_days(self, view: OriginView) -> None:
        inputs, departures, rules = self._inputs(view), view.actual - view.usual, self._rules(view)
        self.network = _trained(
            inputs, departures, self.hidden, trainer=self.trainer, penalty=50, random_state=self.seed
        )
        missed = departures - self.network.predict(inputs)
        means = np.column_stack([mean_by(rules, slot, len(RULES)) for slot in missed.T])
        # A rule that few days have shown is only partly believed.
        seen = np.bincount(rules[np.unique(view.days, return_index=True)[1]], minlength=len(RULES))
        self.adjustments = np.nan_to_num(means) * (seen / (seen + 4) * (np.arange(len(RULES)) > 0))[:, None]

    def profiles(self, view: OriginView) -> Floats:
        return np.asarray(view.usual + self.network.predict(self._inputs(view)) + self.adjustments[self._rules(view)])

    def learnt(self) -> dict[str, Any]:
        rules = dict(zip(RULES[1:], rounded(self.adjustments[1:].mean(axis=1)), strict=True))
        return {"holiday_rules": rules} | self.network.details([])

    def _rules(self, view: OriginView) -> Ints:
        calendar = view.table.calendar
        holiday, off, date = calendar.holiday, calendar.off, calendar.month_and_day
        between = np.roll(off, 1) & np.roll(off, -1)
        year_end = (date >= 1224) | (date <= 102)
        # The first that applies counts.
        applying = {
            "holiday": holiday,
            "year_end": year_end,
            "none": off,
            "bridge_day": between,
            "before_holiday": np.roll(holiday, -1),
            "after_holiday": np.roll(holiday, 1),
        }
        rules = np.select(list(applying.values()), [RULES.index(name) for name in applying])
        return np.asarray(rules[view.days[:, 0]])

    def _inputs(self, view: OriginView) -> Floats:
        fading = day_mean(view.nearness(72))
        profiles = (fading * view.departure_at(view.last(1) - back * view.table.slots) for back in (0, 1))
        return np.hstack([*profiles, view.weekdays])
