"""The most that a well may pump while its head stays above a level."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from math import floor, log10

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import Period
from meltemi_models.basics.variables import is_pumping
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Method
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.forecasts.trajectories import MAX_LEVEL, MIN_LEVEL, Trajectories

# The search ends at this many times the greatest rate on record.
MAX_EXTRAPOLATION = 1000
DIGITS, MAX_REFINEMENTS = 4, 8


@dataclass(frozen=True)
class Allowance:
    pumping: float | None
    """In the unit of the well's pumping. None if the level is at risk even without any."""
    on_record: tuple[float, float]
    """The least and the greatest rate."""
    paths: Trajectories
    """At that rate, or else without pumping."""

    @property
    def outside_record(self) -> bool:
        return self.pumping is not None and not self.on_record[0] <= self.pumping <= self.on_record[1]


def pumping_variable(method: Method, known: Collection[str], asked: str | None) -> str:
    """The one that is asked for, of those that the method has learnt from. It may go unsaid if there is no doubt."""
    choices = sorted(name for name in known if is_pumping(name) and method.uses(name))
    if not choices:
        raise BadRequestError("variable", "the model has learnt from no pumping: send its record, and train the model")
    name = asked or (choices[0] if len(choices) == 1 else "pumping")
    if name not in choices:
        raise BadRequestError("variable", f"must be one of {', '.join(choices)}")
    return name


def allowance(
    method: Method,
    history: History,
    period: Period,
    forecast: Callable[[History], Trajectories],
    *,
    name: str,
    min_head: float,
    confidence: float,
) -> Allowance:
    """The greatest steady rate over the period at which that share of trajectories stays above the level."""
    if not MIN_LEVEL <= confidence <= MAX_LEVEL:
        raise BadRequestError("confidence", f"must be from {MIN_LEVEL} to {MAX_LEVEL}")
    on_record = _on_record(method, history, name)

    @cache
    def paths_at(rate: float) -> Trajectories:
        rows: dict[str, Floats] = {name: np.full(len(period), rate)}
        return forecast(with_scenario(history, method, period.starts, rows, {}))

    @cache
    def margin(rate: float) -> float:
        return paths_at(rate).level_kept(period, confidence) - min_head

    # Bands widen away from the record, so less pumping than was ever seen need not be safer.
    least, greatest = max(on_record[0], 0), on_record[1] if on_record[1] > 0 else 1
    rates = sorted({0.0, least, _rounded_down((least + greatest) / 2), greatest}, reverse=True)
    safe = next((rate for rate in rates if margin(rate) > 0), None)
    if safe is None:
        return Allowance(None, on_record, paths_at(0.0))
    unsafe = rates[rates.index(safe) - 1] if safe < rates[0] else _too_much(margin, safe)
    rate = _greatest_safe(margin, safe, unsafe)
    return Allowance(rate, on_record, paths_at(rate))


def _on_record(method: Method, history: History, name: str) -> tuple[float, float]:
    """Over the years that the method learnt from, and since."""
    learnt = method.experience and method.experience.inputs.get(name)
    rates = np.append(history.measured(name, history.span), learnt.seen if learnt else ())
    known = rates[np.isfinite(rates)]
    return (float(f"{known.min():.7g}"), float(f"{known.max():.7g}")) if len(known) else (0, 0)


def _too_much(margin: Callable[[float], float], greatest: float) -> float:
    for factor in (3, 30, MAX_EXTRAPOLATION):
        if margin(factor * greatest) <= 0:
            return factor * greatest
    cause = f"is not reached at {MAX_EXTRAPOLATION:,} times the greatest pumping on record"
    raise BadRequestError("min_head", f"{cause}: it is far below the head, or the model finds no drawdown")


def _greatest_safe(margin: Callable[[float], float], safe: float, unsafe: float) -> float:
    """By false position, as drawdown is nearly straight in the rate. An end that stays counts for less each time."""
    above, below, was_safe = margin(safe), margin(unsafe), None
    for _ in range(MAX_REFINEMENTS):
        rate = _rounded_down(safe + (unsafe - safe) * above / (above - below))
        if rate <= safe:
            break
        if is_safe := margin(rate) > 0:
            safe, above, below = rate, margin(rate), below / (2 if was_safe else 1)
        else:
            unsafe, below, above = rate, margin(rate), above / (2 if was_safe is False else 1)
        was_safe = is_safe
    return safe


def _rounded_down(rate: float) -> float:
    decimals = DIGITS - 1 - floor(log10(rate))
    return round(floor(rate * 10.0**decimals) / 10.0**decimals, decimals)
