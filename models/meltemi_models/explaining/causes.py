"""Rerunning a method with one cause changed at a time. It is asked only for forecasts, so any method will do."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import Period
from meltemi_models.basics.variables import unlabelled
from meltemi_models.data.history import History
from meltemi_models.explaining.explanation import WEATHER, Parts, layers_of
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.issuing import issue, looks_back_to, rerun
from meltemi_models.kinds.defaults import baseline_of


@dataclass(frozen=True)
class Basis:
    """What a forecast rests on. Without a method, the baseline made it."""

    method: Method | None
    known: History

    @cached_property
    def history(self) -> History:
        """What the method sees of it."""
        experience = self.method and self.method.experience
        known = self.known.weighed_by(experience.weighting if experience else None)
        with suppress(NotEnoughHistoryError):
            return known.as_needed_by(partial(looks_back_to, self.method))
        return known

    def uses(self, name: str) -> bool:
        site = self.history.site
        return site.is_input(name) and (self.method or baseline_of(site)).uses(name)

    def anticipates(self, name: str) -> bool:
        return self.uses(name) and (self.method is None or self.method.anticipates(name))

    def forecast(self, period: Period, history: History | None = None) -> Forecast:
        history = history or self.history
        if self.method is None or not history.has_target:
            return issue(None, history, period).forecast
        return rerun(self.method, history, period)

    def potential(self, period: Period, history: History | None = None) -> Floats:
        return np.asarray(layers_of(self.forecast(period, history))[-1])


def by_variable(names: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """A variable's stations go together. So do a wind's two components, since either alone would turn the wind."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(unlabelled(name).replace("wind_v", "wind_u", 1), []).append(name)
    return {tuple(dict.fromkeys(map(unlabelled, each))): each for each in groups.values()}


def shared(variables: tuple[str, ...], change: Floats) -> Parts:
    return {WEATHER + name: change / len(variables) for name in variables}
